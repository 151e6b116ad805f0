#include "diagnose/live.hpp"

#include "analysis/hardware/hardware.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "diagnose/catalogue.hpp"
#include "diagnose/check.hpp"
#include "diagnose/link.hpp"
#include "facts/queries.hpp"

namespace cuwhy {
namespace {

/// A hang whose rank is shown to be stuck comes before the hardware's faults. Any other may come of one of them.
bool is_explained(const Finding& finding) {
    return finding.is_from_ranks && finding.severity == Severity::error && finding.confidence != Confidence::possible;
}

}  // namespace

std::vector<Ranks> ranks_of(const Inspection& inspection) {
    std::vector<Ranks> jobs;
    for (const auto& job : inspection.jobs) add_live_job(jobs.emplace_back(), inspection, job);
    return jobs;
}

std::vector<Ranks> join_jobs(std::vector<Ranks> parts) {
    const auto host_of = [](const Ranks& ranks) {
        const auto* seen = find_first(ranks.ranks, [](const auto& one) { return one.second.stack.has_value(); });
        return seen != nullptr ? seen->second.host : "";
    };
    std::vector<Ranks> jobs;
    for (auto& part : parts) {
        // A job that is whole on one node shares no more than its name with another.
        const bool is_whole = part.is_size_known && std::ranges::count_if(part.ranks, [](const auto& one) {
                                                        return one.second.stack.has_value();
                                                    }) >= part.size;
        Ranks* same = find_first(jobs, [&](const Ranks& job) {
            return job.job == part.job && !is_whole && (part.size > 0 || host_of(job) != host_of(part));
        });
        merge_ranks(same != nullptr ? *same : jobs.emplace_back(), std::move(part));
    }
    return jobs;
}

bool is_settled(const Inspection& inspection) {
    constexpr double shortest_hang = 3;
    return std::ranges::all_of(ranks_of(inspection), [&](const Ranks& job) {
        const JobState state = judge_job(job);
        return state.is_settled && (state.pace == Pace::moving || inspection.seconds >= shortest_hang);
    });
}

JudgedJobs judge_jobs(const std::vector<Ranks>& jobs) {
    JudgedJobs judged;
    for (const auto& job : jobs) {
        JobState state = judge_job(job);
        judged.pace = std::min(judged.pace, state.pace);
        if (!state.finding) continue;
        if (jobs.size() > 1 && !job.job.empty()) state.finding->summary.insert(0, formatted("in job {}, ", job.job));
        state.finding->stands_alone = is_explained(*state.finding);
        judged.findings.push_back(std::move(*state.finding));
    }
    return judged;
}

std::vector<Unchecked> unchecked_in(const Inspection& inspection) {
    std::vector<Unchecked> list;
    std::map<std::string, std::size_t> unread;
    for (const auto& job : inspection.jobs) {
        if (!job.why_no_ras.empty()) list.push_back({"NCCL's RAS", job.why_no_ras});
        for (const auto& rank : job.ranks) {
            if (!rank.process.why_unread.empty()) ++unread[rank.process.why_unread];
        }
    }
    for (const auto& [why, count] : unread) {
        const bool can_be_allowed = contains(why, "ptrace") && !inspection.what_would_allow.empty();
        list.push_back({"the stacks of " + counted(count, "rank"),
                        why + (can_be_allowed ? "; " + inspection.what_would_allow : "")});
    }
    return list;
}

NodeState state_of_gpus(const Machine& machine, const HealthPolicy& policy) {
    // The job need not hold a GPU.
    if (nvml_gpus(machine).empty() && gpu_nodes(machine).empty()) return {};
    NodeState state{machine_candidates(machine, policy), unchecked_hardware(machine)};
    std::erase_if(state.faults, [](const Finding& fault) {
        const bool is_hardwares = entry_of(fault.id)->family == Family::hardware;
        return !is_hardwares && fault.id != Id::driver_unresponsive && fault.id != Id::fabric_manager_not_ready;
    });
    return state;
}

Diagnosis diagnose_jobs(std::vector<Ranks> jobs, NodeState nodes, const Policy& policy) {
    const JudgedJobs judged = judge_jobs(jobs);
    Candidates candidates(judged.findings.begin(), judged.findings.end());
    for (auto& fault : nodes.faults) {
        if (judged.pace != Pace::hung) fault.severity = std::max(fault.severity, Severity::warning);
        candidates.emplace_back(std::move(fault));
    }
    Diagnosis diagnosis = link_candidates(std::move(candidates), policy, !jobs.empty() && judged.pace != Pace::unclear);
    std::ranges::stable_partition(diagnosis.findings, is_explained);
    diagnosis.unchecked = std::move(nodes.unchecked);
    diagnosis.ranks = std::move(jobs);
    return diagnosis;
}

}  // namespace cuwhy
