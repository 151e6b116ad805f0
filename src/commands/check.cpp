#include "diagnose/check.hpp"

#include <memory>

#include "base/ranges.hpp"
#include "commands/monitoring.hpp"
#include "commands/subject.hpp"
#include "facts/mask.hpp"
#include "report/html/reports.hpp"
#include "report/json.hpp"
#include "report/markdown.hpp"
#include "report/prometheus.hpp"
#include "report/text.hpp"

namespace cuwhy {
namespace {

struct CheckOptions {
    SubjectOptions subject;
    SettingsOptions settings;
    OutputOptions output;
    std::string termination_log;
    bool verbose = false;
    bool unmasked = false;
};

std::string render(const Machine& machine, const Diagnosis& diagnosis, const CheckOptions& options) {
    if (options.output.is("json")) return diagnosis_json(diagnosis);
    if (options.output.is("markdown")) return check_markdown(machine, diagnosis);
    if (options.output.is("html")) return check_html(machine, diagnosis);
    if (options.output.is("prometheus")) return check_prometheus(machine, diagnosis);
    return check_text(machine, diagnosis, options.output.style(options.verbose));
}

Result<int> run(CheckOptions options) {
    if (double& seconds = options.subject.collect.timeout_seconds; seconds == 0)
        seconds = default_timeout(options.output);
    const auto settings = options.settings.load();
    if (!settings) return failure(settings.error());
    auto machine = examine(options.subject);
    if (!machine) return failure(machine.error());
    const bool is_for_sharing = options.output.is("markdown") || options.output.is("html");
    if (is_for_sharing && !options.unmasked) *machine = masked(std::move(*machine));
    const Diagnosis diagnosis = diagnose_machine(*machine, settings->policy);
    if (!options.termination_log.empty()) write_termination_log(options.termination_log, diagnosis);
    if (const auto report = monitor_report(options.output, diagnosis, headline(*machine, diagnosis)))
        return options.output.write(report->text).map([&] { return report->exit_code; });
    return options.output.write(render(*machine, diagnosis, options)).map([&] {
        return exit_code_of(diagnosis.verdict);
    });
}

}  // namespace

Command check_command() {
    const auto options = std::make_shared<CheckOptions>();
    options->subject.collect.timeout_seconds = 0;  // which no user can give: the default depends on the format
    Command command{.name = "check",
                    .summary = "Say why CUDA fails on this machine, container or job (the default command)",
                    .examples = {"cuwhy", "cuwhy --ignore no-gpu          # check an image where it is built",
                                 "cuwhy --format markdown        # for a bug report", "cuwhy --from snapshot.json",
                                 "cuwhy check ./app              # will this program run here?",
                                 "cuwhy check ~/venv --arch sm_90 --driver 535.104.05"},
                    .options = subject_options(options->subject),
                    .run = [options] { return run(*options); },
                    .on_failure = tell_monitor_of_failure};
    append(command.options, settings_options(options->settings));
    append(command.options, format_options(options->output, {"markdown", "html", "prometheus", "nagios", "npd"}));
    append(command.options, {output_option(options->output),
                             {"--termination-log", "FILE", "Also put any error in this file, briefly, for Kubernetes",
                              &options->termination_log},
                             {"--unmasked", "", "Keep user and host names in Markdown and HTML", &options->unmasked},
                             {"-v,--verbose", "", "Show what passed, and notes in full", &options->verbose}});
    return command;
}

}  // namespace cuwhy
