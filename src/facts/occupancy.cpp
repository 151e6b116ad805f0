#include "facts/occupancy.hpp"

#include <algorithm>
#include <array>

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "facts/queries.hpp"

namespace cuwhy {
namespace {

// As the kernel shortens them, to 15 characters.
constexpr auto service_names = std::to_array<std::string_view>({
    "Xorg",
    "X",
    "Xwayland",
    "Xvnc",
    "gnome-shell",
    "kwin_wayland",
    "kwin_x11",
    "plasmashell",
    "sway",
    "Hyprland",
    "weston",
    "nvidia-cuda-mps",
    "nv-fabricmanage",
    "nvidia-imex",
    "nvidia-gridd",
    "nvidia-vgpu-mgr",
    "nvidia-powerd",
});
constexpr auto monitor_names = std::to_array<std::string_view>({
    "nvidia-smi",
    "nvidia-persiste",
    "nv-hostengine",
    "dcgm-exporter",
    "nvidia-device-p",
    "nvtop",
    "nvitop",
    "gpustat",
    "gpud",
    "slurmd",
    "slurmstepd",
    "cuwhy",
});

const std::vector<ListedProcess>& listed_on(const NvmlGpu& gpu) {
    static const std::vector<ListedProcess> none;
    return gpu.processes ? *gpu.processes : none;
}

const NodeUse* use_of(const Process& process, const NvmlGpu& gpu) {
    return find_first(process.nodes, [&](const NodeUse& use) { return use.minor == gpu.minor; });
}

/// cuInit alone maps every visible GPU's node, and the control node once. A context adds some 25 mappings of that.
bool maps_a_context(const Process& process) {
    const auto mapped_gpus = std::ranges::count_if(process.nodes, [](const NodeUse& use) { return use.mappings > 0; });
    return std::cmp_greater(process.control_mappings, (2 * mapped_gpus) + 2);
}

/// A context also maps its own GPU's node more often than cuInit does.
bool maps_a_context_on(const Process& process, const NodeUse& use) {
    const auto fewer = [&](const NodeUse& other) { return other.mappings > 0 && other.mappings < use.mappings; };
    const auto more = [&](const NodeUse& other) { return other.mappings > use.mappings; };
    return use.mappings > 0 && maps_a_context(process) &&
           (std::ranges::any_of(process.nodes, fewer) || std::ranges::none_of(process.nodes, more));
}

/// With MIG, the instances in sight; the parent also counts those of other jobs.
std::uint64_t used_bytes(const NvmlGpu& gpu) {
    if (!gpu.mig_enabled) return gpu.memory ? gpu.memory->used() : 0;
    std::uint64_t used = 0;
    for (const auto& instance : gpu.mig_instances.value_or(std::vector<MigInstance>{}))
        used += instance.memory ? instance.memory->used() : 0;
    return used;
}

std::uint64_t allowance(const NvmlGpu& gpu, std::uint64_t accounted) {
    const bool may_hide_more =
        std::ranges::any_of(listed_on(gpu), &ListedProcess::graphics) || !gpu.memory || !gpu.memory->reserved;
    return memory_allowance(accounted, may_hide_more, gpu.mig_instances ? gpu.mig_instances->size() : 0);
}

class Join {
public:
    Join(const Machine& machine, const NvmlGpu& gpu, const HoldersReport& scan)
        : machine_(&machine), gpu_(&gpu), scan_(&scan), on_host_(machine.place.host_pid_namespace == true) {
        result_.gpu = &gpu;
    }

    Occupancy run() {
        count_listed();
        for (const auto& process : scan_->processes) add_holder(process);
        for (auto& holder : result_.holders) {
            if (holder.state == HolderState::orphan) classify_inherited(holder);
        }
        if (excess_) judge_remainder();
        std::ranges::stable_sort(result_.holders, {}, &Holder::state);
        return result_;
    }

private:
    /// A listed pid is believed only if that process has the GPU open: it may be recycled, or of another namespace.
    [[nodiscard]] bool is_living_owner(const Process& process) const {
        if (process.dead) return false;
        if (process.exiting || !process.readable || !gpu_->minor) return true;
        // A monitor that has taken over a dead creator's pid has the GPU open too, but maps nothing of the driver's.
        const NodeUse* use = use_of(process, *gpu_);
        return use != nullptr && (!on_host_ || use->mappings > 0 || process.control_mappings > 0 || process.maps_uvm);
    }

    [[nodiscard]] bool is_listed_anywhere(const Process& process) const {
        return std::ranges::any_of(nvml_gpus(*machine_), [&](const NvmlGpu* gpu) {
            return std::ranges::any_of(listed_on(*gpu),
                                       [&](const ListedProcess& listed) { return listed.pid == process.pid; });
        });
    }

    /// Whether its mappings are of its own making, and not inherited.
    [[nodiscard]] bool is_creator(const Process& process) const {
        return process.maps_uvm || !process.forked || is_listed_anywhere(process);
    }

    void count_listed() {
        std::uint64_t accounted = 0;
        bool countable = gpu_->processes && !gpu_->memory_is_hosts.value_or(false);
        for (const auto& listed : listed_on(*gpu_)) {
            const Process* process =
                find_first(scan_->processes, [&](const Process& one) { return one.pid == listed.pid; });
            const bool absent = process == nullptr || !is_living_owner(*process);
            unplaced_graphics_ = unplaced_graphics_ || (absent && listed.graphics && !on_host_);
            if (absent && on_host_ && scan_->complete && (process != nullptr || scan_->blind_because.empty())) {
                result_.dead_creators.push_back(listed.pid);
            } else if (!absent || on_host_) {
                accounted += listed.bytes.value_or(0);
                countable = countable && listed.bytes;
                exiting_ = exiting_ || (process != nullptr && process->exiting);
            }
        }
        const std::uint64_t used = used_bytes(*gpu_);
        const std::uint64_t rest = countable && used > accounted ? used - accounted : 0;
        excess_ = !result_.dead_creators.empty() || rest > allowance(*gpu_, accounted);
        if (excess_) result_.unaccounted = rest;
    }

    /// Calls every process that inherited a context an orphan, for classify_inherited to correct.
    void add_holder(const Process& process) {
        const auto* listed =
            find_first(listed_on(*gpu_), [&](const ListedProcess& one) { return one.pid == process.pid; });
        // Outside the host's namespace an old driver's pid can match a stranger here, so the process must show it too.
        if (listed != nullptr && !is_living_owner(process)) listed = nullptr;
        const NodeUse* use = use_of(process, *gpu_);
        if (listed == nullptr && use == nullptr) return;

        const bool mapped = use != nullptr && maps_a_context_on(process, *use);
        // Where NVML's pids are ours, its list is the truth about creators; elsewhere the mappings must do.
        const bool unlisted_creator = mapped && is_creator(process) && !is_listed_anywhere(process);
        const bool has_context = listed != nullptr || unlisted_creator;
        const bool inherited_context = mapped && !is_creator(process);
        // CUDA opens every visible GPU: a job on another one is not worth showing here.
        if (!has_context && !inherited_context && maps_a_context(process)) return;

        Holder holder{&process, HolderState::monitor};
        if (holds(service_names, process.name)) {
            holder.state = HolderState::service;
        } else if (holds(monitor_names, process.name)) {
            holder.state = has_context ? HolderState::service : HolderState::monitor;
        } else if (has_context || inherited_context) {
            holder.state = has_context ? HolderState::active : HolderState::orphan;
        }
        if (listed != nullptr) {
            holder.bytes = listed->bytes;
            holder.instance = listed->instance;
            if (!listed->graphics && use != nullptr && !mapped && process.forked && !process.maps_uvm &&
                !process.exiting)
                holder.doubt = "it shows no context on this GPU, so NVML may list its pid for a dead process";
        }
        result_.holders.push_back(holder);
    }

    [[nodiscard]] bool same_family(const Process& a, const Process& b) const {
        const NodeUse* first = use_of(a, *gpu_);
        const NodeUse* second = use_of(b, *gpu_);
        return first != nullptr && second != nullptr && first->family == second->family;
    }

    void classify_inherited(Holder& child) {
        const Process& process = *child.process;
        for (const auto& other : scan_->processes) {
            const bool owns = !other.dead && is_creator(other);
            if (owns && same_family(process, other)) {
                const auto* listed =
                    find_first(listed_on(*gpu_), [&](const ListedProcess& one) { return one.pid == other.pid; });
                child = {&process, HolderState::worker, std::nullopt, other.pid,
                         listed != nullptr ? listed->instance : ""};
                return;
            }
            if (owns && !other.readable && (other.uid == process.uid || other.pid == process.parent)) {
                child.doubt = formatted("it may be a worker of process {}, which cannot be read", other.pid);
            }
            if (!on_host_ && other.parent == 0 && same_family(process, other)) {
                child.doubt = "it was forked outside this PID namespace, where its owner may live";
            }
        }
        // A graphics context leaves no mark on its creator but NVML's list.
        if (unplaced_graphics_) child.doubt = "it may own a graphics context that NVML lists under another pid";
        if (!scan_->complete) child.doubt = "the scan of processes did not finish";
        if (!child.doubt.empty()) {
            child.state = HolderState::worker;
        } else if (!excess_) {
            child.state = HolderState::monitor;  // what it inherited holds no memory any more
        }
    }

    /// Why a holder could have gone unnoticed; empty if none could.
    [[nodiscard]] std::string blind_spot() const {
        if (!on_host_) return "processes outside this PID namespace cannot be seen";
        if (!scan_->blind_because.empty()) return scan_->blind_because;
        if (!scan_->complete) return "the scan of processes did not finish";
        if (scan_->unreadable > 0)
            return formatted("no permission to examine {}", counted(scan_->unreadable, "process"));
        for (const auto& process : scan_->processes) {
            // A child forked before the context was made keeps it alive unmapped, and a context can import another's
            // memory.
            const bool could_hold =
                !process.dead && (process.forked || process.maps_uvm) && !holds(monitor_names, process.name);
            if (could_hold && (process.nodes.empty() || use_of(process, *gpu_) != nullptr)) {
                return formatted("process {} ({}) has the driver open and may hold it", process.pid, process.name);
            }
        }
        return "";
    }

    void judge_remainder() {
        if (exiting_ || holds(machine_->probes.still_releasing.value_or(Strings{}), gpu_->uuid)) {
            result_.remainder = Remainder::releasing;
        } else if (!result_.in_state(HolderState::orphan).empty()) {
            result_.remainder = Remainder::held;
        } else {
            result_.unseen_because = blind_spot();
            result_.remainder = result_.unseen_because.empty() ? Remainder::leaked : Remainder::unseen;
        }
    }

    const Machine* machine_;
    const NvmlGpu* gpu_;
    const HoldersReport* scan_;
    bool on_host_;
    bool excess_ = false;
    bool exiting_ = false;
    bool unplaced_graphics_ = false;
    Occupancy result_;
};

}  // namespace

std::string_view name_of(HolderState state) {
    constexpr std::array names{"orphan", "active", "worker", "service", "monitor"};
    return names.at(static_cast<std::size_t>(state));
}

std::vector<const Holder*> Occupancy::in_state(HolderState state) const {
    std::vector<const Holder*> found;
    for (const auto& holder : holders) {
        if (holder.state == state) found.push_back(&holder);
    }
    return found;
}

std::uint64_t memory_allowance(std::uint64_t accounted, bool may_hide_more, std::size_t mig_instances) {
    return (((may_hide_more ? 1024 : 256) + (128 * mig_instances)) * mebibyte) + (accounted / 20);
}

bool is_in_use(const NvmlGpu& gpu) {
    return !listed_on(gpu).empty() || (!gpu.memory_is_hosts.value_or(false) && used_bytes(gpu) > allowance(gpu, 0));
}

std::vector<Occupancy> occupancies(const Machine& machine) {
    std::vector<Occupancy> all;
    for (const NvmlGpu* gpu : nvml_gpus(machine)) {
        if (machine.probes.holders) {
            all.push_back(Join(machine, *gpu, machine.probes.holders->report).run());
        } else {
            all.emplace_back().gpu = gpu;
        }
    }
    return all;
}

}  // namespace cuwhy
