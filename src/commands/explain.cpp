#include "diagnose/explain.hpp"

#include <memory>

#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "base/format.hpp"
#include "base/progress_ticker.hpp"
#include "base/ranges.hpp"
#include "commands/built_in_rules.hpp"
#include "commands/shared.hpp"
#include "commands/sources.hpp"
#include "diagnose/link.hpp"
#include "read/log/rule_files.hpp"
#include "report/html/reports.hpp"
#include "report/json.hpp"
#include "report/markdown.hpp"
#include "report/text.hpp"

namespace cuwhy {
namespace {

struct ExplainOptions {
    Strings files;
    Strings rules;
    CollectOptions collect;
    SettingsOptions settings;
    OutputOptions output;
    bool here = false;
    bool verbose = false;
};

Diagnosis diagnose(Sources sources, const Machine* machine, const Policy& policy) {
    const ProgressTicker progress("looking for the cause");
    Diagnosis diagnosis = diagnose_log(std::move(sources.log), std::move(sources.reported), machine, policy);
    append(diagnosis.unchecked, sources.unread);
    diagnosis.verdict = verdict_of(diagnosis.findings, sources.is_whole);
    return diagnosis;
}

std::string render(const Diagnosis& diagnosis, const logs::KeptText& kept, const ExplainOptions& options) {
    if (options.output.is("json")) return diagnosis_json(diagnosis);
    if (options.output.is("html")) return explain_html(diagnosis, kept.around(quoted_lines(diagnosis)));
    return options.output.is("markdown") ? explain_markdown(diagnosis)
                                         : explain_text(diagnosis, options.output.style(options.verbose));
}

std::string hint_at_paste(const Strings& files) {
    const bool names_none =
        std::ranges::none_of(files, [](const std::string& file) { return FileTree().exists(file); });
    const bool is_sentence = words(join(files, " ")).size() > 2;
    return names_none && is_sentence ? "; to have an error's own text read, type `cuwhy explain` and paste it" : "";
}

bool would_overwrite_input(const ExplainOptions& options) {
    const FileTree tree;
    if (options.output.file.empty() || options.output.file == "-") return false;
    const auto output = tree.resolve(options.output.file);
    const auto is_output = [&](const std::string& file) { return tree.resolve(file).value_or("") == *output; };
    return output && std::ranges::any_of(options.files, is_output);
}

Result<int> run(const ExplainOptions& options) {
    if (would_overwrite_input(options))
        return failure(formatted("-o {}: that file is also to be read; choose another name", options.output.file));
    const auto settings = options.settings.load();
    if (!settings) return failure(settings.error());
    Strings rule_paths = options.rules;
    append(rule_paths, settings->rules);
    const auto rules = logs::add_site_rules(built_in_rules(), rule_paths);
    if (!rules) return failure(rules.error());
    if (options.files.empty() && isatty(STDIN_FILENO) != 0) {
        std::ignore = write_all(STDERR_FILENO, "Paste the log, then press Ctrl-D.\n", "standard error");
    }
    logs::KeptText kept;
    auto sources = read_sources(options.files.empty() ? Strings{"-"} : options.files, *rules, settings->policy.health,
                                options.output.is("html") ? &kept : nullptr);
    if (!sources) return failure(sources.error().message + hint_at_paste(options.files));
    const auto machine = options.here ? collect_machine(options.collect) : Machine{};
    if (!machine) return failure(machine.error());

    const Diagnosis diagnosis = diagnose(std::move(*sources), options.here ? &*machine : nullptr, settings->policy);
    return options.output.write(render(diagnosis, kept, options)).map([&] { return exit_code_of(diagnosis.verdict); });
}

}  // namespace

Command explain_command() {
    const auto options = std::make_shared<ExplainOptions>();
    Command command{
        .name = "explain",
        .summary = "Say what ended a job, from its logs; needs no GPU",
        .examples = {"cuwhy explain slurm-4711.out", "kubectl logs POD | cuwhy explain",
                     "cuwhy explain logs/ nvidia-bug-report.log.gz",
                     "cuwhy explain --here error.txt   # on the machine where it failed"},
        .options = {{"files", "FILE",
                     "Logs, folders, archives, or cuwhy's reports and snapshots; standard input if there is none",
                     &options->files},
                    {"--rules", "PATH", "Also use the rules in this TOML file or folder; may be repeated",
                     &options->rules},
                    {"--here", "", "Also check this machine, to settle what the log leaves open", &options->here},
                    timeout_option(options->collect.timeout_seconds),
                    {"-v,--verbose", "", "Show notes in full", &options->verbose}},
        .run = [options] { return run(*options); }};
    append(command.options, format_options(options->output, {"markdown", "html"}));
    command.options.push_back(output_option(options->output));
    append(command.options, settings_options(options->settings));
    return command;
}

}  // namespace cuwhy
