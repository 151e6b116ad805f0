#pragma once

#include <map>
#include <string>
#include <vector>

#include "actions/reap_plan.hpp"

namespace cuwhy {

struct KillResult {
    bool ended = false;
    std::string how;  ///< "ended by SIGTERM", or why it did not
};

/// This process and those that it runs under.
std::vector<int> own_ancestors();

/// Asks Slurm about the jobs involved, except those in `known`, and plans.
ReapPlan prepare_reap(const Machine& machine, const ReapScope& scope, const ReapPolicy& policy, const Slurm& slurm,
                      JobStatuses known = {}, const std::vector<int>& ancestors = own_ancestors());

/// SIGTERM, the grace period, then SIGKILL, each signal logged. Gives each target's result by pid.
std::map<int, KillResult> carry_out(const ReapPlan& plan, const ReapPolicy& policy);

}  // namespace cuwhy
