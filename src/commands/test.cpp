#include <memory>

#include "base/files.hpp"
#include "base/ranges.hpp"
#include "commands/check.hpp"
#include "commands/monitoring.hpp"
#include "read/active/active.hpp"

namespace cuwhy {
namespace {

struct TestCommandOptions {
    TestOptions test;
    MachineReportOptions report;
};

Result<int> run(const TestCommandOptions& options) {
    const auto settings = options.report.settings.load();
    if (!settings) return failure(settings.error());
    // Found out now, and not after a burn of hours.
    if (const std::string& file = options.report.output.file; !file.empty() && file != "-") {
        if (const auto writable = can_replace_file(file); !writable) return failure(writable.error());
    }
    return run_active_test(options.test).and_then([&](Machine machine) {
        return report_on(std::move(machine), settings->policy, options.report);
    });
}

}  // namespace

Command test_command() {
    const auto options = std::make_shared<TestCommandOptions>();
    TestOptions& test = options->test;
    Command command{
        .name = "test",
        .summary = "Load the GPUs, and say whether they compute correctly and at full speed",
        .examples = {"cuwhy test                     # every GPU that no one is using, for 10 seconds",
                     "cuwhy test --gpu 3 --seconds 600", "cuwhy test --json -o node.json # for `cuwhy compare`"},
        .options =
            {{"--gpu", "ID", "Only this GPU, by nvidia-smi's index, UUID or PCI address; may be repeated", &test.gpus},
             {"--seconds", "SECONDS", "How long to test (default 10)", &test.seconds},
             {"--force", "", "Also test GPUs that others are using, in a quarter of the free memory", &test.force},
             {"--timeout", "SECONDS", "Time after which one step counts as hung (default 20)", &test.timeout_seconds}},
        .run = [options] { return run(*options); },
        .on_failure = tell_monitor_of_failure};
    append(command.options, machine_report_options(options->report));
    return command;
}

}  // namespace cuwhy
