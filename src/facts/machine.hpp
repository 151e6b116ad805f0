#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/environment.hpp"
#include "facts/active.hpp"
#include "facts/kernel.hpp"
#include "facts/libraries.hpp"
#include "facts/place.hpp"
#include "facts/probes.hpp"
#include "facts/programs.hpp"

namespace cuwhy {

/// Who looked, when and how.
struct Visit {
    std::string time;  ///< UTC, ISO 8601
    std::string host;
    std::string user;
    std::string home;
    bool as_root = false;
    std::optional<unsigned> uid;
    Strings other_names;  ///< the user's, from the environment; for masking, and never stored
    std::optional<bool> masked;
    bool passive = false;
    std::string root;                 ///< the folder given to --root
    std::optional<std::string> hook;  ///< Slurm's prolog or epilog, looking on a job's behalf
};

struct SharedMemory {
    std::uint64_t size = 0;
    std::uint64_t free = 0;
};

struct Limits {
    std::optional<SharedMemory> shm;
    std::optional<std::uint64_t> memlock;  ///< absent when unlimited
    bool has_infiniband = false;
    std::optional<std::uint64_t> memory_limit;  ///< of this job's or container's cgroup
    std::uint64_t oom_kills = 0;                ///< in the cgroup that has that limit
};

/// What stands beside the driver on a host.
struct Services {
    Strings container_engines;
    bool has_container_toolkit = false;
    std::optional<bool> kubelet_has_gpu_plugin;  ///< absent without a kubelet whose folders can be read
    bool mps_pipe_exists = false;
};

/// All that the rules know about a machine.
struct Machine {
    Visit visit;
    Place place;
    Kernel kernel;
    std::optional<Health> health;
    Libraries libraries;
    Variables variables;  ///< an allow-list of them
    Limits limits;
    Services services;
    std::optional<SlurmNumbering> slurm_numbering;
    Probes probes;
    std::optional<Programs> programs;
    std::optional<ActiveTest> test;  ///< only from `cuwhy test`, so no snapshot stores it

    /// Whether only programs were examined, for a machine that --arch and --driver describe.
    [[nodiscard]] bool is_imagined() const { return programs && programs->other_machine; }
};

}  // namespace cuwhy
