#pragma once

#include <string>
#include <vector>

#include "actions/policy.hpp"
#include "actions/slurm.hpp"
#include "facts/occupancy.hpp"

/// Whom to signal. Pure: this looks at facts alone.
namespace cuwhy {

/// With none of `job`, `container` and `jobless`, it takes orphans.
struct ReapScope {
    Strings gpus;           ///< UUIDs; none means all
    std::string job;        ///< take this job's holders
    std::string sluid;      ///< the same job, as cgroups name it from Slurm 26.05
    std::string container;  ///< take this container's holders; a whole id
    Strings jobless_on;     ///< on these GPUs, also take whatever belongs to no running job
};

struct ReapStep {
    Process process;
    HolderState state = HolderState::orphan;
    Strings gpus;  ///< UUIDs of those in scope that it holds
    bool signal = false;
    std::string reason;
};

struct ReapPlan {
    std::vector<ReapStep> steps;  ///< a process that the scope has no interest in is left out

    [[nodiscard]] std::vector<const ReapStep*> targets() const;
};

/// The jobs whose status plan_reap needs.
Strings jobs_to_ask_about(const Machine& machine, const ReapScope& scope);

ReapPlan plan_reap(const Machine& machine, const ReapScope& scope, const ReapPolicy& policy, const JobStatuses& jobs,
                   const std::vector<int>& ancestors);

}  // namespace cuwhy
