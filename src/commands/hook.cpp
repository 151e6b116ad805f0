#include "actions/hook.hpp"

#include <nlohmann/json.hpp>

#include <memory>

#include "actions/idle_test.hpp"
#include "actions/system_log.hpp"
#include "base/ranges.hpp"
#include "commands/shared.hpp"

namespace cuwhy {
namespace {

/// The one status on which the wrappers in deploy/slurm fail. No crash, shell or timeout gives it.
constexpr int node_is_unfit = 75;

struct HookOptions {
    std::string point;
    SettingsOptions settings;
    double timeout_seconds = 10;
};

Result<int> run(const HookOptions& options) {
    if (options.point.empty()) return failure("name the hook; see `cuwhy hook --help`");
    auto settings = options.settings.load();
    if (!settings) {
        log_event({{"event", options.point}, {"settings_error", settings.error().message}, {"effect", "only watching"}},
                  true);
        settings = Settings{};
    }
    const HookSettings chosen{settings->policy, settings->reap, settings->slurm, options.timeout_seconds};
    if (options.point == "slurm-task-prolog") {
        // Slurm reads this output as commands, and `print` is the one that reaches the user.
        const std::string warning = task_warning(chosen);
        return OutputOptions{}.write(warning.empty() ? "" : "print " + warning + "\n").map([] {
            return exit_code::no_error;
        });
    }
    HookPoint point = HookPoint::health;
    if (options.point != "slurm-health")
        point = options.point == "slurm-prolog" ? HookPoint::prolog : HookPoint::epilog;
    if (point == HookPoint::prolog) displace_idle_test();
    const bool is_unfit = run_node_hook(point, options.point, chosen);
    if (point == HookPoint::health) test_idle_node(chosen);
    return is_unfit ? node_is_unfit : exit_code::no_error;
}

}  // namespace

Command hook_command() {
    const auto options = std::make_shared<HookOptions>();
    const Strings points{"slurm-prolog", "slurm-epilog", "slurm-health", "slurm-task-prolog"};
    Command command{.name = "hook",
                    .summary = "Slurm's entry points; they only log until the settings say otherwise",
                    .examples = {"cuwhy hook slurm-epilog        # from the wrapper in deploy/slurm"},
                    .options = {{"point", "POINT", join(points, ", "), &options->point, points},
                                {"--timeout", "SECONDS", "Time limit for each look at the node (default 10)",
                                 &options->timeout_seconds}},
                    .run = [options] { return run(*options); },
                    .failure_code = exit_code::no_error};  // to Slurm, any other status means "drain"
    append(command.options, settings_options(options->settings));
    return command;
}

}  // namespace cuwhy
