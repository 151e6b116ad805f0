#pragma once

#include <functional>

#include "base/result.hpp"
#include "facts/inspection.hpp"

/// Looking at running processes from outside.
namespace cuwhy {

/// Whom to watch, and for how long. With neither pids nor a job, it is the caller's GPU processes.
struct Watch {
    std::vector<int> pids{};  ///< each with its descendants
    std::string slurm_job{};
    std::string slurm_node{};  ///< the name that Slurm has for this node, if that is known

    /// Each round is a fresh look of so many seconds. The next is taken only if `is_enough` says no.
    std::vector<double> rounds{1, 4, 7};
    std::function<bool(const Inspection&)> is_enough = [](const Inspection& /*seen*/) { return true; };
};

/// Reads in a child with a deadline, since a process that is stuck can make its reader stick too. Call it only while
/// single-threaded.
Result<Inspection> inspect(const Watch& watch);

/// Reads in this process, with no deadline. Under Yama's usual setting, only an ancestor of the processes may read
/// them.
Inspection inspect_descendants(const Watch& watch);

}  // namespace cuwhy
