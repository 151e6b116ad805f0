#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cuwhy {

/// What a process belongs to.
struct Membership {
    std::string slurm_job;  ///< a job id, or from Slurm 26.05 a SLUID
    std::string container;  ///< 64 hexadecimal digits
    std::string runtime;    ///< docker, podman or kubernetes
    std::string pod;        ///< its uid
};

/// What a process's environment says about its job. Its owner can forge this.
struct JobClaim {
    std::string job;
    std::optional<unsigned> uid;
    std::vector<unsigned> gpus;  ///< Slurm's indexes, for the job and for the step
};

/// A process's hold on one /dev/nvidiaN.
struct NodeUse {
    unsigned minor = 0;
    bool open = false;
    unsigned mappings = 0;
    int family = 0;  ///< equal among processes that share the open file, as after a fork
};

/// A process that has a driver node open, or that NVML lists.
struct Process {
    int pid = 0;
    int parent = 0;
    std::uint64_t start_ticks = 0;  ///< with the pid, its identity
    std::uint64_t age_seconds = 0;
    unsigned uid = 0;
    std::string user;
    std::string name;
    std::string command;
    bool readable = true;  ///< if not, its nodes are unknown
    bool dead = false;     ///< a zombie with no thread left
    bool exiting = false;
    bool forked = false;            ///< has not called exec since its fork, so may hold what its parent made
    bool maps_uvm = false;          ///< only a context's creator does: the mapping is not inherited
    unsigned control_mappings = 0;  ///< of /dev/nvidiactl
    std::vector<NodeUse> nodes;
    Membership cgroup;
    JobClaim claim;

    /// The job id if it is known, else the SLUID, else nothing.
    [[nodiscard]] std::string job() const {
        const bool sluid_only = cgroup.slurm_job.starts_with('s') && !claim.job.empty();
        return cgroup.slurm_job.empty() || sluid_only ? claim.job : cgroup.slurm_job;
    }
};

struct HoldersReport {
    std::vector<Process> processes;
    unsigned unreadable = 0;    ///< processes whose descriptors could not be examined
    std::string blind_because;  ///< why processes may be missing altogether
    bool complete = false;
};

/// One `gpu[:TYPE]:COUNT` of a node's `Gres=`.
struct GresCount {
    std::string type;
    unsigned count = 0;
};

/// How Slurm numbers this node's GPUs, from gres.conf and slurm.conf.
struct SlurmNumbering {
    bool pci_order = false;                          ///< Slurm is told to try NVML, which counts along the bus
    std::vector<unsigned> minors;                    ///< of the File= entries that `Gres=` takes, in that order
    bool uncertain = false;                          ///< the files could mean another order
    std::optional<std::string> doubt{};              ///< why
    std::optional<std::string> detection{};          ///< AutoDetect; empty if it is off
    std::optional<std::vector<GresCount>> counts{};  ///< absent if the node's `Gres=` was not found
    std::optional<bool> shared{};                    ///< the node has shards or MPS, or that cannot be ruled out
};

}  // namespace cuwhy
