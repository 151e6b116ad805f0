#include "actions/reap_plan.hpp"

#include <map>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"

namespace cuwhy {
namespace {

/// One process's holds on all GPUs.
struct Roles {
    const Process* process = nullptr;
    Strings gpus_in_scope;
    HolderState state = HolderState::monitor;  ///< its strongest hold on a GPU in scope
    bool on_jobless_gpu = false;
    bool is_service = false;
    bool in_use = false;            ///< it is active or a worker on some GPU
    bool in_use_elsewhere = false;  ///< the same, on a GPU that is not being cleared
    std::vector<int> owners;
    std::string doubt;
};

std::map<int, Roles> gather_roles(const std::vector<Occupancy>& all, const ReapScope& scope) {
    std::map<int, Roles> by_pid;
    for (const auto& occupancy : all) {
        const std::string& uuid = occupancy.gpu->uuid;
        // Instances of one MIG GPU belong to different jobs.
        const bool cleared = holds(scope.jobless_on, uuid) && !occupancy.gpu->mig_enabled;
        for (const auto& holder : occupancy.holders) {
            Roles& roles = by_pid[holder.process->pid];
            roles.process = holder.process;
            const bool in_use = holder.state == HolderState::active || holder.state == HolderState::worker;
            roles.is_service = roles.is_service || holder.state == HolderState::service;
            roles.in_use = roles.in_use || in_use;
            roles.in_use_elsewhere = roles.in_use_elsewhere || (in_use && !cleared);
            if (holder.owner != 0) roles.owners.push_back(holder.owner);
            if (!holder.doubt.empty()) roles.doubt = holder.doubt;
            if (!scope.gpus.empty() && !holds(scope.gpus, uuid)) continue;
            roles.state = std::min(roles.state, holder.state);
            if (holder.state == HolderState::monitor) continue;
            roles.gpus_in_scope.push_back(uuid);
            roles.on_jobless_gpu = roles.on_jobless_gpu || cleared;
        }
    }
    std::erase_if(by_pid, [](const auto& entry) { return entry.second.gpus_in_scope.empty(); });
    return by_pid;
}

class Planner {
public:
    Planner(const Machine& machine, const ReapScope& scope, const ReapPolicy& policy, const JobStatuses& jobs,
            const std::vector<int>& ancestors)
        : machine_(&machine), scope_(&scope), policy_(&policy), jobs_(&jobs), ancestors_(&ancestors) {}

    /// Why the scope wants this process ended; empty if it has no interest in it.
    [[nodiscard]] std::string reason_to_take(const Roles& roles) const {
        const Process& process = *roles.process;
        if (names_job(process)) return "it belongs to job " + scope_->job;
        if (!scope_->container.empty() && process.cgroup.container == scope_->container)
            return "it belongs to the container";
        if (roles.on_jobless_gpu) return "it belongs to no running job";
        const bool takes_orphans = scope_->job.empty() && scope_->container.empty() && scope_->jobless_on.empty();
        return takes_orphans && roles.state == HolderState::orphan ? "it keeps alive the context of a dead process"
                                                                   : "";
    }

    /// Why it must be left alone all the same; empty if nothing says so.
    [[nodiscard]] std::string reason_to_spare(const Roles& roles) const {
        const Process& process = *roles.process;
        if (roles.is_service) return "it is a service";
        if (process.pid == 1 || holds(*ancestors_, process.pid)) return "cuwhy runs under it";
        if (is_protected(process)) return "the settings protect it";
        if (!machine_->visit.as_root && process.uid != machine_->visit.uid)
            return "it is another user's: run this as root";
        if (!process.readable) return "it cannot be examined";
        if (!roles.doubt.empty()) return roles.doubt;
        const bool by_container = !scope_->container.empty() && process.cgroup.container == scope_->container;
        if (names_job(process) && !roles.on_jobless_gpu) {
            if (auto why = not_the_jobs(process); !why.empty()) return why;
        } else if (!by_container && !names_job(process) && roles.in_use_elsewhere) {
            return "it is also at work on another GPU";
        }
        // An orphan is of no use to anyone, but a hook leaves a running job's to that job's own epilog.
        return roles.in_use || roles.on_jobless_gpu ? job_may_run(process) : "";
    }

private:
    [[nodiscard]] bool in_jobs_cgroup(const Process& process) const {
        const std::string& group = process.cgroup.slurm_job;
        return !group.empty() && (group == scope_->job || group == scope_->sluid);
    }

    [[nodiscard]] bool names_job(const Process& process) const {
        return !scope_->job.empty() && (in_jobs_cgroup(process) || process.job() == scope_->job);
    }

    [[nodiscard]] JobStatus status_of(const std::string& job) const {
        const auto found = jobs_->find(job);
        return found == jobs_->end() ? JobStatus{} : found->second;
    }

    [[nodiscard]] std::string not_the_jobs(const Process& process) const {
        if (in_jobs_cgroup(process)) return "";
        if (!scope_->sluid.empty() && !process.cgroup.slurm_job.empty()) return "its cgroup is another job's";
        // Once Slurm has forgotten the job, the uid that it wrote into the job's environment stands in.
        const auto known_uid = status_of(scope_->job).uid;
        const auto uid = known_uid ? known_uid : process.claim.uid;
        if (!uid) return "its environment names the job, but the job's user is not known";
        return *uid == process.uid ? "" : "its environment names the job, but it is another user's";
    }

    [[nodiscard]] std::string job_may_run(const Process& process) const {
        const std::string job = in_jobs_cgroup(process) ? scope_->job : process.job();
        if (job.empty()) return "";
        const auto [running, uid, unknown_state] = status_of(job);
        if (!running && !unknown_state.empty())
            return formatted("its job, {}, is in state {}, which cuwhy does not know", job, unknown_state);
        if (!running) return formatted("Slurm could not say whether its job, {}, still runs", job);
        return *running ? formatted("its job, {}, still runs", job) : "";
    }

    [[nodiscard]] bool is_protected(const Process& process) const {
        const std::string program = file_name(process.command.substr(0, process.command.find(' ')));
        return holds(policy_->protected_users, process.user) ||
               holds(policy_->protected_users, std::to_string(process.uid)) ||
               holds(policy_->protected_commands, process.name) || holds(policy_->protected_commands, program);
    }

    const Machine* machine_;
    const ReapScope* scope_;
    const ReapPolicy* policy_;
    const JobStatuses* jobs_;
    const std::vector<int>* ancestors_;
};

/// A worker goes only together with the process that it works for.
void spare_workers_of_survivors(ReapPlan& plan, const std::map<int, Roles>& by_pid) {
    for (auto& step : plan.steps) {
        for (const int owner : by_pid.at(step.process.pid).owners) {
            const auto ends = [&](const ReapStep& other) { return other.process.pid == owner && other.signal; };
            if (!step.signal || std::ranges::any_of(plan.steps, ends)) continue;
            step.signal = false;
            step.reason = formatted("it works for process {}, which lives on", owner);
        }
    }
}

}  // namespace

std::vector<const ReapStep*> ReapPlan::targets() const {
    std::vector<const ReapStep*> found;
    for (const auto& step : steps) {
        if (step.signal) found.push_back(&step);
    }
    return found;
}

Strings jobs_to_ask_about(const Machine& machine, const ReapScope& scope) {
    Strings jobs;
    for (const auto& [pid, roles] : gather_roles(occupancies(machine), scope)) {
        const Process& process = *roles.process;
        const std::string job = process.job();
        const bool in_container = !scope.container.empty() && process.cgroup.container == scope.container;
        if (!job.empty() && !holds(jobs, job) && (job == scope.job || in_container || roles.on_jobless_gpu))
            jobs.push_back(job);
    }
    return jobs;
}

ReapPlan plan_reap(const Machine& machine, const ReapScope& scope, const ReapPolicy& policy, const JobStatuses& jobs,
                   const std::vector<int>& ancestors) {
    const Planner planner(machine, scope, policy, jobs, ancestors);
    const auto by_pid = gather_roles(occupancies(machine), scope);
    ReapPlan plan;
    for (const auto& [pid, roles] : by_pid) {
        const std::string wanted = planner.reason_to_take(roles);
        if (wanted.empty()) continue;
        const std::string spared = planner.reason_to_spare(roles);
        plan.steps.push_back(
            {*roles.process, roles.state, roles.gpus_in_scope, spared.empty(), spared.empty() ? wanted : spared});
    }
    spare_workers_of_survivors(plan, by_pid);
    return plan;
}

}  // namespace cuwhy
