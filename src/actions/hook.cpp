#include "actions/hook.hpp"

#include <nlohmann/json.hpp>

#include <cstdlib>
#include <set>
#include <thread>

#include "actions/drain_plan.hpp"
#include "actions/system_log.hpp"
#include "base/environment.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "diagnose/check.hpp"
#include "diagnose/link.hpp"
#include "facts/allocation.hpp"
#include "facts/queries.hpp"
#include "facts/slurm_order.hpp"
#include "read/machine/machine.hpp"
#include "read/machine/slurm_conf.hpp"

namespace cuwhy {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::chrono::seconds between_looks{1};

bool job_has_gpus(const Variables& variables) {
    return !variables.get("SLURM_JOB_GPUS").empty() || !variables.get("SLURM_STEP_GPUS").empty();
}

struct Look {
    Machine machine;
    Diagnosis diagnosis;
};

/// Always passive: a context on an exclusive GPU would itself give a starting job error 46.
Machine collect_passively(const HookSettings& settings) {
    return collect_machine({.root = "", .passive = true, .timeout_seconds = settings.timeout_seconds})
        .value_or(Machine{});
}

Look judge_node(Machine machine, const HookSettings& settings, std::optional<std::string> for_hook) {
    Look look{std::move(machine), {}};
    look.machine.visit.hook = std::move(for_hook);
    Policy policy = settings.policy;
    // A hook's own variables and limits are not those that the job will have.
    if (look.machine.visit.hook)
        append(policy.ignored, CauseIds{Id::visible_devices_invalid, Id::visible_devices_empty, Id::memlock_limit});
    look.diagnosis = diagnose_machine(look.machine, policy);
    std::erase_if(look.diagnosis.findings, [&](const Finding& finding) {
        return look.machine.place.in_slurm_job() &&
               std::ranges::any_of(nvml_gpus(look.machine), [&](const NvmlGpu* gpu) {
                   return gpu->uuid == finding.subject.gpu && was_given(look.machine, *gpu) == false;
               });
    });
    look.diagnosis.verdict = verdict_of(look.diagnosis.findings, look.diagnosis.verdict != Verdict::unknown);
    return look;
}

/// The GPUs that `reap = "gpu"` may clear, and those that it leaves because they only might be the job's alone.
struct JobsGpus {
    Strings certain;
    Strings doubtful;
    std::string doubt;
};

JobsGpus jobs_gpus(const Machine& machine) {
    JobsGpus gpus;
    const bool shared = shares_its_gpus(machine);
    for (const NvmlGpu* gpu : nvml_gpus(machine)) {
        const auto given = was_given(machine, *gpu);
        if (given == false) continue;
        (given && !shared ? gpus.certain : gpus.doubtful).push_back(gpu->uuid);
        if (!given) {
            const auto order = slurm_order(machine);
            gpus.doubt = order ? "SLURM_JOB_GPUS does not fit the GPUs in gres.conf" : order.error().message;
        }
    }
    if (shared && gpus.doubt.empty()) gpus.doubt = "this node's GPUs may be shared through shards or MPS";
    return gpus;
}

Json process_entry(const Process& process, const std::string& reason) {
    return {{"pid", process.pid}, {"user", process.user}, {"program", process.name}, {"reason", reason}};
}

class NodeHook {
public:
    NodeHook(HookPoint point, std::string name, const HookSettings& settings, const HookWorld& world)
        : point_(point),
          name_(std::move(name)),
          settings_(&settings),
          world_(&world),
          job_(point == HookPoint::health ? "" : world.variables.get("SLURM_JOB_ID")),
          node_(world.variables.get("SLURMD_NODENAME")) {}

    bool run() {
        Look look = take_look();
        event_ = {{"event", name_}, {"node", node_}, {"job", job_}};
        describe_diagnosis(look.diagnosis, event_);
        const bool trouble = look.diagnosis.verdict != Verdict::ok;
        if (point_ != HookPoint::health && reap(look.machine)) {
            look = take_look();
            event_["verdict_after_reap"] = name_of(look.diagnosis.verdict);
        }
        const bool must_fail = drain(look);
        if (point_ == HookPoint::health && settings_->slurm.resume) resume(look);
        world_->log(event_, trouble);
        return must_fail;
    }

private:
    [[nodiscard]] Look take_look() const {
        return judge_node(world_->look(), *settings_,
                          point_ == HookPoint::health ? std::nullopt : std::optional(name_));
    }

    /// A requeued job keeps its id, so only their age tells the processes of an earlier run from those of this one.
    [[nodiscard]] bool is_only_an_earlier_run(const Machine& machine, const ReapScope& scope) const {
        if (!holds(jobs_to_ask_about(machine, scope), job_)) return false;
        const auto seconds = world_->slurm.seconds_since_restart(job_);
        return seconds && std::ranges::all_of(machine.probes.holders->report.processes, [&](const Process& process) {
                   return process.job() != job_ || process.age_seconds > *seconds;
               });
    }

    [[nodiscard]] ReapPlan plan_for(const Machine& machine, Strings jobless_on) const {
        const Variables& variables = world_->variables;
        ReapScope scope;
        scope.jobless_on = std::move(jobless_on);
        JobStatuses known;
        if (point_ == HookPoint::epilog) {
            scope.job = job_;
            scope.sluid = variables.get("SLURM_JOB_SLUID");
        }
        if (point_ == HookPoint::epilog || is_only_an_earlier_run(machine, scope))
            known[job_] = {false, parse_number<unsigned>(variables.get("SLURM_JOB_UID"))};
        if (scope.job.empty() && scope.jobless_on.empty()) return {};
        return prepare_reap(machine, scope, settings_->reap, world_->slurm, known, world_->ancestors);
    }

    void describe_doubt(const Machine& machine, const JobsGpus& gpus, const ReapPlan& plan) {
        if (gpus.doubtful.empty()) return;
        event_["gpus_uncertain"] = gpus.doubt;
        std::set<int> listed;
        for (const auto& step : plan.steps) listed.insert(step.process.pid);
        for (const auto& occupancy : occupancies(machine)) {
            if (!holds(gpus.doubtful, occupancy.gpu->uuid)) continue;
            for (const auto& holder : occupancy.holders) {
                if (holder.state < HolderState::service && listed.insert(holder.process->pid).second)
                    event_["spared"].push_back(
                        process_entry(*holder.process, "it is not certain that its GPU is this job's alone"));
            }
        }
    }

    /// Whether anything was signalled.
    bool reap(const Machine& machine) {
        const ReapMode mode = settings_->slurm.reap;
        const JobsGpus gpus = mode == ReapMode::job ? JobsGpus{} : jobs_gpus(machine);
        const ReapPlan by_gpu = plan_for(machine, gpus.certain);
        const ReapPlan by_job = mode == ReapMode::never ? plan_for(machine, {}) : ReapPlan{};
        const auto results = mode == ReapMode::never ? std::map<int, KillResult>{} : world_->carry_out(by_gpu);
        describe_doubt(machine, gpus, by_gpu);
        for (const auto& step : by_gpu.steps) {
            Json entry = process_entry(step.process, step.reason);
            if (!step.signal) {
                event_["spared"].push_back(entry);
            } else if (mode == ReapMode::never) {
                const auto is_same = [&](const ReapStep* other) { return other->process.pid == step.process.pid; };
                entry["with_reap"] = std::ranges::any_of(by_job.targets(), is_same) ? "job" : "gpu";
                event_["would_reap"].push_back(entry);
            } else {
                entry["result"] = results.at(step.process.pid).how;
                event_["reaped"].push_back(entry);
            }
        }
        return !results.empty();
    }

    [[nodiscard]] Findings grounds(const Look& look, const CauseIds& causes) const {
        Findings found = drain_grounds(look.diagnosis, causes);
        std::erase_if(found, [&](const Finding& finding) {
            return !finding.action &&
                   std::ranges::any_of(jobs_behind(look.machine, finding), [&](const std::string& job) {
                       return job != job_ && world_->slurm.job(job).running != false;
                   });
        });
        return found;
    }

    /// Whether the hook must fail.
    bool drain(const Look& look) {
        const CauseIds& listed = settings_->slurm.drain_causes;
        const CauseIds causes = listed.empty() ? usual_drain_causes() : listed;
        const Findings first = grounds(look, causes);
        if (first.empty()) return false;
        world_->pause();
        const Findings second = grounds(take_look(), causes);
        const Finding* ground = confirmed_ground(first, second);
        if (ground == nullptr) return false;
        const std::string reason = drain_reason(*ground);
        if (listed.empty()) {
            event_["would_drain"] = reason;
            return false;
        }
        is_unfit_ = true;
        const auto node = world_->slurm.node();
        const bool is_out = node && !may_drain(*node);
        const auto drained =
            node.and_then([&](const auto& /*status*/) { return is_out ? Result<>() : world_->slurm.drain(reason); });
        if (is_out && !is_own_drain(*node)) {
            event_["drain_skipped"] = {{"for", reason}, {"state", join(node->states, "+")}, {"reason", node->reason}};
        } else {
            event_["drain"] = reason;
        }
        if (!drained) event_["drain_error"] = drained.error().message;
        // A failed prolog keeps the job off this node. A failed epilog drains it where scontrol could not.
        return point_ == HookPoint::prolog || (point_ == HookPoint::epilog && !drained);
    }

    void resume(const Look& look) {
        if (look.diagnosis.verdict == Verdict::error || is_unfit_) return;
        const auto node = world_->slurm.node();
        if (!node || !may_resume(*node, look.machine, look.diagnosis)) return;
        const auto resumed = world_->slurm.resume();
        event_[resumed ? "resumed_from" : "resume_error"] = resumed ? node->reason : resumed.error().message;
    }

    HookPoint point_;
    std::string name_;
    const HookSettings* settings_;
    const HookWorld* world_;
    std::string job_;
    std::string node_;
    Json event_;
    bool is_unfit_ = false;
};

}  // namespace

void describe_diagnosis(const Diagnosis& diagnosis, Json& event) {
    event["verdict"] = name_of(diagnosis.verdict);
    event["findings"] = Json::array();
    for (const auto& finding : diagnosis.findings) {
        if (finding.severity == Severity::note) continue;
        event["findings"].push_back(
            {{"id", finding.id.name()}, {"gpu", finding.subject.gpu}, {"summary", finding.summary}});
        if (finding.action) event["findings"].back()["action"] = name_of(*finding.action);
    }
    for (const auto& [what, why, source] : diagnosis.unchecked)
        event["unchecked"].push_back({{"what", what}, {"why", why}});
}

bool run_node_hook(HookPoint point, const std::string& name, const HookSettings& settings, const HookWorld& world) {
    const Variables& variables = world.variables;
    if (point != HookPoint::health && (!variables.has("SLURM_JOB_ID") || !job_has_gpus(variables))) return false;
    // Without Slurm's name for the node, `scontrol show node` would speak of every node.
    HookSettings usable = settings;
    if (variables.get("SLURMD_NODENAME").empty()) {
        usable.slurm.drain_causes.clear();
        usable.slurm.resume = false;
    }
    return NodeHook(point, name, usable, world).run();
}

bool run_node_hook(HookPoint point, const std::string& name, const HookSettings& settings) {
    // Slurm gives the health check no SLURM_CONF, and its commands and gres.conf are found by that.
    if (const auto path = own_variables().has("SLURM_CONF") ? std::nullopt : conf_of_parent_slurmd())
        setenv("SLURM_CONF", path->c_str(), 1);
    const Variables variables = own_variables();
    return run_node_hook(point, name, settings,
                         {.variables = variables,
                          .slurm = Slurm(settings.slurm, variables.get("SLURMD_NODENAME")),
                          .look = [&] { return collect_passively(settings); },
                          .carry_out = [&](const ReapPlan& plan) { return carry_out(plan, settings.reap); },
                          .pause = [] { std::this_thread::sleep_for(between_looks); },
                          .log = log_event,
                          .ancestors = own_ancestors()});
}

std::string task_warning(const HookSettings& settings) {
    const Variables variables = own_variables();
    // One task on each node speaks for all.
    if (!job_has_gpus(variables) || variables.find("SLURM_LOCALID").value_or("0") != "0") return "";
    const Look look = judge_node(collect_passively(settings), settings, std::nullopt);
    const Finding* unfit = find_first(look.diagnosis.findings, [](const Finding& finding) {
        return finding.severity == Severity::error ||
               (finding.severity == Severity::warning && !finding.subject.gpu.empty());
    });
    if (unfit == nullptr) return "";
    return printable(formatted("cuwhy: on {}, {} [{}]; run `cuwhy` in this job for the details",
                               variables.find("SLURMD_NODENAME").value_or(look.machine.visit.host), unfit->summary,
                               unfit->id.name()));
}

}  // namespace cuwhy
