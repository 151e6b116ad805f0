#pragma once

#include "analysis/hang/live.hpp"
#include "analysis/policy.hpp"
#include "facts/machine.hpp"

/// What `cuwhy hang` makes of running jobs.
namespace cuwhy {

/// One for each job.
std::vector<Ranks> ranks_of(const Inspection& inspection);
/// One for each job, from what several nodes know of them.
std::vector<Ranks> join_jobs(std::vector<Ranks> parts);

/// Whether another round of watching is needless. One short look can show progress, and never a hang.
bool is_settled(const Inspection& inspection);

struct JudgedJobs {
    Pace pace = Pace::moving;  ///< the worst of them
    Findings findings{};
};
JudgedJobs judge_jobs(const std::vector<Ranks>& jobs);

/// What could not be seen, and what would allow it.
std::vector<Unchecked> unchecked_in(const Inspection& inspection);

/// What one node adds to its ranks.
struct NodeState {
    Findings faults{};  ///< of its hardware
    std::vector<Unchecked> unchecked{};
};
NodeState state_of_gpus(const Machine& machine, const HealthPolicy& policy);

/// The verdict is an error only for a hang, and unknown if there is no job or its pace is unclear.
Diagnosis diagnose_jobs(std::vector<Ranks> jobs, NodeState nodes, const Policy& policy);

}  // namespace cuwhy
