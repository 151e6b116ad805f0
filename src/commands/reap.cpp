#include <memory>

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "commands/shared.hpp"
#include "diagnose/check.hpp"
#include "facts/queries.hpp"
#include "report/holders.hpp"

namespace cuwhy {
namespace {

struct ReapOptions {
    CollectOptions collect{.root = "", .passive = true};
    SettingsOptions settings;
    OutputOptions output;
    Strings gpus;
    std::string job;
    std::string container;
    std::string snapshot;
    bool yes = false;
};

/// The whole id of the one holder's container that starts so; `prefix` itself if there is none.
Result<std::string> find_container(const Machine& machine, const std::string& prefix) {
    constexpr std::size_t shortest = 6;
    if (prefix.size() < shortest || prefix.find_first_not_of("0123456789abcdef") != std::string::npos) {
        return failure(formatted(
            "--container takes at least {} digits of an id, as `cuwhy who` and `docker ps` show it", shortest));
    }
    Strings ids;
    for (const auto& process :
         machine.probes.holders ? machine.probes.holders->report.processes : std::vector<Process>{}) {
        const std::string& id = process.cgroup.container;
        if (id.starts_with(prefix) && !holds(ids, id)) ids.push_back(id);
    }
    if (ids.size() > 1) return failure(formatted("--container {} fits {}", prefix, counted(ids.size(), "container")));
    return ids.empty() ? prefix : ids.front();
}

Result<ReapScope> read_scope(const Machine& machine, const ReapOptions& options) {
    ReapScope scope;
    if (!options.job.empty() && !parse_number<unsigned>(options.job))
        return failure("--job takes a Slurm job's number");
    scope.job = options.job;
    for (const auto& id : options.gpus) {
        const auto uuid = find_gpu(machine, id);
        if (!uuid) return failure(uuid.error());
        scope.gpus.push_back(*uuid);
    }
    if (options.container.empty()) return scope;
    return find_container(machine, options.container).map([&](const std::string& id) {
        scope.container = id;
        return scope;
    });
}

Strings container_advice(const ReapPlan& plan, const ReapScope& scope) {
    constexpr std::size_t short_id = 12;
    if (scope.container.empty() || plan.steps.empty()) return {};
    const Membership& group = plan.steps.front().process.cgroup;
    if (!group.pod.empty()) {
        return {"Kubernetes will start it again; to end it for good, delete the pod that this finds:",
                "  kubectl get pods -A -o custom-columns=:.metadata.namespace,:.metadata.name,:.metadata.uid | grep " +
                    shell_quoted(group.pod)};
    }
    return {"A restart policy would start it again; to end it for good:",
            formatted("  {} stop {}", group.runtime, group.container.substr(0, short_id))};
}

std::vector<FreedMemory> compare_memory(const Machine& before, const Machine& after, const ReapOutcome& outcome) {
    const auto now = occupancies(after);
    std::vector<FreedMemory> changes;
    for (const NvmlGpu* gpu : nvml_gpus(before)) {
        auto targets = outcome.plan.targets();
        std::erase_if(targets, [&](const ReapStep* step) { return !holds(step->gpus, gpu->uuid); });
        if (targets.empty()) continue;
        FreedMemory change{gpu->index, gpu->uuid, gpu->memory.value_or(GpuMemory{}).used(), std::nullopt, false};
        if (const auto* same = find_first(now, [&](const Occupancy& one) { return one.gpu->uuid == gpu->uuid; })) {
            if (same->gpu->memory) change.used_after = same->gpu->memory->used();
            const bool all_ended = std::ranges::all_of(
                targets, [&](const ReapStep* step) { return outcome.results.at(step->process.pid).ended; });
            // What remains may be a neighbour's that cannot be seen from here, or orphans that were not asked for.
            change.freed = all_ended && (same->remainder == Remainder::none ||
                                         change.used_after.value_or(change.used_before) < change.used_before);
        }
        changes.push_back(change);
    }
    return changes;
}

Result<int> run(const ReapOptions& options) {
    if (!options.snapshot.empty() || !options.collect.root.empty()) {
        return failure("reap signals this machine's own processes, so it refuses --root and --from");
    }
    const auto settings = options.settings.load();
    if (!settings) return failure(settings.error());
    const auto machine = collect_machine(options.collect);
    if (!machine) return failure(machine.error());
    const auto scope = read_scope(*machine, options);
    if (!scope) return failure(scope.error());

    ReapOutcome outcome;
    outcome.plan = prepare_reap(*machine, *scope, settings->reap, Slurm(settings->slurm));
    outcome.advice = container_advice(outcome.plan, *scope);
    Diagnosis diagnosis = diagnose_occupancy(*machine, settings->policy);
    if (options.yes && !outcome.plan.targets().empty()) {
        outcome.acted = true;
        outcome.results = carry_out(outcome.plan, settings->reap);
        const Machine after = collect_machine(options.collect).value_or(Machine{});
        outcome.gpus = compare_memory(*machine, after, outcome);
        diagnosis = diagnose_occupancy(after, settings->policy);
        if (!std::ranges::all_of(outcome.gpus, &FreedMemory::freed)) diagnosis.verdict = Verdict::error;
    }
    const std::string text = options.output.is("json") ? reap_json(outcome, diagnosis)
                                                       : reap_text(outcome, diagnosis, options.output.style());
    return options.output.write(text).map([&] { return exit_code_of(diagnosis.verdict); });
}

}  // namespace

Command reap_command() {
    const auto options = std::make_shared<ReapOptions>();
    Command command{
        .name = "reap",
        .summary = "Free GPUs from leftover processes; without --yes, only show the plan",
        .examples = {"cuwhy reap                     # which orphans would be ended, and why", "cuwhy reap --yes",
                     "sudo cuwhy reap --job 4711 --yes"},
        .options = {{"--gpu", "ID", "Only this GPU: an index of `cuwhy who`, a UUID or a PCI address; may be repeated",
                     &options->gpus},
                    {"--job", "ID", "Take this finished Slurm job's holders, and not orphans", &options->job},
                    {"--container", "ID", "Take this container's holders, and not orphans", &options->container},
                    {"--yes", "", "Send the signals", &options->yes},
                    timeout_option(options->collect.timeout_seconds),
                    {"--root", "DIR", "", &options->collect.root},
                    {"--from", "SNAPSHOT", "", &options->snapshot}},
        .run = [options] { return run(*options); }};
    append(command.options, format_options(options->output));
    append(command.options, settings_options(options->settings));
    return command;
}

}  // namespace cuwhy
