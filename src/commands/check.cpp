#include "diagnose/check.hpp"

#include <memory>

#include "base/ranges.hpp"
#include "commands/shared.hpp"
#include "facts/mask.hpp"
#include "report/json.hpp"
#include "report/markdown.hpp"
#include "report/text.hpp"

namespace cuwhy {
namespace {

struct CheckOptions {
    CollectOptions collect;
    SettingsOptions settings;
    OutputOptions output;
    std::string snapshot;
    bool verbose = false;
    bool unmasked = false;
};

Result<Machine> obtain_machine(const CheckOptions& options) {
    if (options.snapshot.empty()) return collect_machine(options.collect);
    if (!options.collect.root.empty() || options.collect.passive) {
        return failure("--from replays what was collected, so --root and --passive cannot go with it");
    }
    return load_snapshot(options.snapshot);
}

std::string render(const Machine& machine, const Diagnosis& diagnosis, const CheckOptions& options) {
    if (options.output.is("json")) return diagnosis_json(diagnosis);
    if (options.output.is("markdown")) return check_markdown(machine, diagnosis);
    return check_text(machine, diagnosis, options.output.style(options.verbose));
}

Result<int> run(const CheckOptions& options) {
    const auto settings = options.settings.load();
    if (!settings) return failure(settings.error());
    auto machine = obtain_machine(options);
    if (!machine) return failure(machine.error());
    if (options.output.is("markdown") && !options.unmasked) *machine = masked(std::move(*machine));
    const Diagnosis diagnosis = diagnose_machine(*machine, settings->policy);
    return options.output.write(render(*machine, diagnosis, options)).map([&] {
        return exit_code_of(diagnosis.verdict);
    });
}

}  // namespace

Command check_command() {
    const auto options = std::make_shared<CheckOptions>();
    Command command{.name = "check",
                    .summary = "Say why CUDA fails on this machine, container or job (the default command)",
                    .examples = {"cuwhy", "cuwhy --ignore no-gpu          # check an image where it is built",
                                 "cuwhy --format markdown        # for a bug report", "cuwhy --from snapshot.json"},
                    .options = collect_options(options->collect),
                    .run = [options] { return run(*options); }};
    command.options.push_back(
        {"--from", "SNAPSHOT", "Judge a snapshot instead of this machine (- for standard input)", &options->snapshot});
    append(command.options, settings_options(options->settings));
    append(command.options, format_options(options->output, {"markdown"}));
    append(command.options, {output_option(options->output),
                             {"--unmasked", "", "Keep user and host names in Markdown", &options->unmasked},
                             {"-v,--verbose", "", "Show what passed, and notes in full", &options->verbose}});
    return command;
}

}  // namespace cuwhy
