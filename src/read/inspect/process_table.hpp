#pragma once

#include <map>
#include <set>
#include <vector>

#include "base/process_status.hpp"

namespace cuwhy::live {

/// The processes on this machine at one moment, without the kernel's, the dead, and cuwhy's own.
class ProcessTable {
public:
    ProcessTable();

    [[nodiscard]] const std::map<int, ProcessStatus>& all() const { return processes_; }
    [[nodiscard]] std::vector<int> children_of(int pid) const;
    /// Those of `roots` that exist, and their descendants.
    [[nodiscard]] std::set<int> families_of(std::vector<int> roots) const;

    /// The caller's processes that have a CUDA context, and the ranks beside them that have none yet.
    [[nodiscard]] std::vector<int> gpu_processes() const;
    /// With `node`, only those that Slurm started under that name: several nodes can share a machine.
    [[nodiscard]] std::vector<int> of_slurm_job(const std::string& job, const std::string& node) const;

private:
    std::map<int, ProcessStatus> processes_;
    std::multimap<int, int> children_;
    std::set<int> ancestors_;  ///< ours
};

}  // namespace cuwhy::live
