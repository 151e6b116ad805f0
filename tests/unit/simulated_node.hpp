#pragma once

#include "base/files.hpp"
#include "facts/codec.hpp"
#include "gres_layouts.hpp"
#include "read/machine/gres.hpp"

/// What is true of a made-up Slurm node, and the part of it that a hook can see.
namespace cuwhy::simulation {

struct Job {
    std::string id;
    std::vector<std::size_t> indexes;
    bool has_shards = false;
    int restarts = 0;
    std::string state = "RUNNING";
    std::string node = "n1";

    [[nodiscard]] bool runs_here() const { return node == "n1" && (state == "RUNNING" || state == "SUSPENDED"); }
};

enum class Kind : std::uint8_t { context, orphan, monitor };

struct Task {
    Process process;
    Kind kind = Kind::context;
    std::size_t board = 0;
    int creator = 0;         ///< the pid under which NVML lists its context
    std::string started_by;  ///< a job, even if nothing on the process shows that
    int run = 0;             ///< that job's restarts at the time
};

struct NodeState {
    Layout layout;
    bool is_exclusive = false;
    std::map<std::size_t, unsigned> recovery;  ///< the driver's wish, by board
    std::map<std::string, Job> jobs;
    std::vector<Task> tasks;
    Strings flags;
    std::string reason;
    bool is_admins = false;  ///< an administrator has taken the node out

    [[nodiscard]] static std::string uuid(std::size_t board) { return formatted("GPU-0000000{}-aaaa", board); }

    [[nodiscard]] bool is_of_running_job(const Task& task) const {
        const auto job = jobs.find(task.started_by);
        return job != jobs.end() && job->second.runs_here() && job->second.restarts == task.run;
    }

    [[nodiscard]] bool has_alone(const Job& job, std::size_t board) const {
        return !job.has_shards &&
               std::ranges::any_of(job.indexes, [&](std::size_t at) { return layout.order[at] == board; });
    }
};

inline Machine passive_look_at_a_sound_machine() {
    static const std::string path = std::string(CUWHY_SNAPSHOTS) + "/../../examples/healthy.json";
    Machine machine = read_snapshot(read_input(path, largest_snapshot).value()).value();
    machine.visit.passive = machine.visit.as_root = true;
    machine.place = {};
    machine.place.host_pid_namespace = true;
    machine.programs.reset();
    machine.health.reset();
    machine.probes = {.devices = machine.probes.devices,
                      .nvml = machine.probes.nvml,
                      .health = {},
                      .holders = {},
                      .still_releasing = {},
                      .cuda = {},
                      .other_gpus = {},
                      .both_names = {},
                      .cufile = {},
                      .skipped = {}};
    return machine;
}

inline Machine idle_machine(const NodeState& node) {
    static const Machine sound = passive_look_at_a_sound_machine();
    Machine machine = sound;
    auto& devices = machine.probes.devices.value().report;
    auto& gpus = machine.probes.nvml.value().report.gpus;
    const NvmlGpu model = gpus.at(0);
    devices.gpus.clear();
    gpus.clear();
    PciBus bus;
    std::erase_if(devices.nodes, [](const DeviceNode& one) { return is_digit(one.path.back()); });
    for (unsigned board = 0; board < node.layout.boards.size(); ++board) {
        const auto& [minor, type] = node.layout.boards[board];
        NvmlGpu& gpu = gpus.emplace_back(model);
        gpu.index = board;
        gpu.name = "NVIDIA " + type;
        gpu.uuid = NodeState::uuid(board);
        gpu.pci_address = formatted("0000:{}a:00.0", board + 1);
        gpu.minor = minor;
        gpu.compute_mode = node.is_exclusive && type != "display" ? ComputeMode::exclusive : ComputeMode::shared;
        gpu.processes.emplace();
        bus.gpus.push_back({gpu.pci_address, 0x2330, "nvidia"});
        devices.gpus.push_back({gpu.pci_address, gpu.name, gpu.uuid, minor, {}});
        devices.nodes.push_back({formatted("/dev/nvidia{}", minor), true, 195, minor, 0666, 0, true, 0});
    }
    machine.kernel.pci = bus;
    const auto read = [&](const std::string& path) -> Result<std::string> {
        if (!node.layout.files.contains(path)) return failure("permission denied");
        return node.layout.files.at(path);
    };
    machine.slurm_numbering = read_slurm_numbering(read, "/etc/slurm/slurm.conf", "n1");
    return machine;
}

inline Machine look_at(const NodeState& node, Machine machine, const Variables& variables) {
    constexpr std::uint64_t context_bytes = 600 * mebibyte;
    machine.variables = variables;
    machine.place.slurm_job = variables.get("SLURM_JOB_ID");
    auto& gpus = machine.probes.nvml.value().report.gpus;
    HoldersReport& scan = machine.probes.holders.emplace().report;
    scan.complete = true;
    for (const auto& task : node.tasks) {
        scan.processes.push_back(task.process);
        if (task.kind == Kind::monitor) continue;
        gpus[task.board].processes.value().push_back({task.creator, context_bytes, false, ""});
        gpus[task.board].memory.value().free -= context_bytes;
    }
    auto& health = machine.probes.health.emplace().report;
    for (const auto& gpu : gpus) {
        health.emplace_back().index = gpu.index;
        health.back().recovery_action = node.recovery.contains(gpu.index) ? node.recovery.at(gpu.index) : 0;
    }
    return machine;
}

}  // namespace cuwhy::simulation
