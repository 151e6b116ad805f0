#include "read/inspect/process_table.hpp"

#include <unistd.h>

#include "base/file_tree.hpp"
#include "base/format.hpp"
#include "read/inspect/rank_variables.hpp"
#include "read/inspect/watched_process.hpp"
#include "read/machine/cgroup.hpp"

namespace cuwhy::live {

ProcessTable::ProcessTable() {
    for (const auto& name : FileTree().names("/proc")) {
        const auto pid = parse_number(name);
        const auto status = pid ? process_status(*pid) : std::nullopt;
        if (status && !status->dead() && !status->kernel_thread()) processes_.emplace(*pid, *status);
    }
    for (int pid = getpid(); processes_.contains(pid) && ancestors_.insert(pid).second;)
        pid = processes_.at(pid).parent;
    // Our reader is a fork of cuwhy, and so has its name.
    const std::string own_name = process_status(getpid()).value_or(ProcessStatus{}).name;
    std::erase_if(processes_,
                  [&](const auto& one) { return ancestors_.contains(one.first) && one.second.name == own_name; });
    for (const auto& [pid, status] : processes_) children_.emplace(status.parent, pid);
}

std::vector<int> ProcessTable::children_of(int pid) const {
    std::vector<int> children;
    for (auto [at, end] = children_.equal_range(pid); at != end; ++at) children.push_back(at->second);
    return children;
}

std::set<int> ProcessTable::families_of(std::vector<int> roots) const {
    std::set<int> found;
    for (std::size_t at = 0; at < roots.size(); ++at) {
        if (!processes_.contains(roots[at]) || !found.insert(roots[at]).second) continue;
        for (const int child : children_of(roots[at])) roots.push_back(child);
    }
    return found;
}

std::vector<int> ProcessTable::gpu_processes() const {
    const uid_t caller = parse_number<uid_t>(own_variables().get("SUDO_UID")).value_or(getuid());
    std::vector<int> found;
    std::set<int> launchers;
    for (const auto& [pid, status] : processes_) {
        const auto folder = FileTree().status(formatted("/proc/{}", pid));
        if (!folder || (folder->st_uid != caller && folder->st_uid != getuid())) continue;
        if (!has_cuda_context(AddressSpace(pid))) continue;
        found.push_back(pid);
        if (rank_among(first_variables(pid)) && status.parent > 1) launchers.insert(status.parent);
    }
    for (const int launcher : launchers) {
        for (const int pid : children_of(launcher)) {
            if (!ancestors_.contains(pid) && rank_among(first_variables(pid))) found.push_back(pid);
        }
    }
    return found;
}

std::vector<int> ProcessTable::of_slurm_job(const std::string& job, const std::string& node) const {
    std::vector<int> found;
    for (const auto& [pid, status] : processes_) {
        if (ancestors_.contains(pid) || status.name == "slurmstepd") continue;
        const Variables variables = first_variables(pid);
        const bool is_member = variables.get("SLURM_JOB_ID") == job ||
                               read_membership(FileTree().text(formatted("/proc/{}/cgroup", pid))).slurm_job == job;
        if (is_member && (node.empty() || variables.find("SLURMD_NODENAME").value_or(node) == node))
            found.push_back(pid);
    }
    return found;
}

}  // namespace cuwhy::live
