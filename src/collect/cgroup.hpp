#pragma once

#include <string>
#include <string_view>

namespace cuwhy {

/// What a process's control groups say that it belongs to.
struct Membership {
    std::string slurm_job;  ///< a job id, or from Slurm 26.05 a SLUID
};

/// From the text of /proc/PID/cgroup, version 1 or 2.
Membership read_membership(std::string_view cgroups);

}  // namespace cuwhy
