#include <memory>

#include "base/ranges.hpp"
#include "commands/shared.hpp"
#include "diagnose/check.hpp"
#include "report/holders.hpp"

namespace cuwhy {
namespace {

struct WhoOptions {
    CollectOptions collect{.root = "", .passive = true, .all_holders = true};
    SettingsOptions settings;
    OutputOptions output;
    std::string snapshot;
    bool verbose = false;
};

Result<int> run(const WhoOptions& options) {
    const auto settings = options.settings.load();
    if (!settings) return failure(settings.error());
    const auto machine = options.snapshot.empty() ? collect_machine(options.collect) : load_snapshot(options.snapshot);
    if (!machine) return failure(machine.error());
    const Diagnosis diagnosis = diagnose_occupancy(*machine, settings->policy);
    const std::string text = options.output.is("json")
                                 ? who_json(*machine, diagnosis)
                                 : who_text(*machine, diagnosis, options.output.style(options.verbose));
    return options.output.write(text).map([&] { return exit_code_of(diagnosis.verdict); });
}

}  // namespace

Command who_command() {
    const auto options = std::make_shared<WhoOptions>();
    Command command{.name = "who",
                    .summary = "Show who holds each GPU, also where nvidia-smi lists no process",
                    .examples = {"cuwhy who", "sudo cuwhy who                 # to see other users' leftovers"},
                    .options = format_options(options->output),
                    .run = [options] { return run(*options); }};
    append(command.options, settings_options(options->settings));
    append(command.options, {{"--from", "SNAPSHOT", "Show a snapshot's holders instead", &options->snapshot},
                             timeout_option(options->collect.timeout_seconds),
                             {"-v,--verbose", "", "Show notes in full", &options->verbose}});
    return command;
}

}  // namespace cuwhy
