#include "facts/allocation.hpp"

#include <algorithm>

#include "base/ranges.hpp"
#include "facts/queries.hpp"
#include "facts/slurm_order.hpp"
#include "nvidia/visible_devices.hpp"

namespace cuwhy {
namespace {

std::optional<bool> is_listed(const std::vector<unsigned>& order, unsigned minor,
                              const std::vector<unsigned>& indexes) {
    if (std::ranges::any_of(indexes, [&](unsigned index) { return index >= order.size(); })) return std::nullopt;
    return std::ranges::any_of(indexes, [&](unsigned index) { return order[index] == minor; });
}

bool is_uuid(std::string_view entry) {
    return entry.starts_with("GPU-") || entry.starts_with("MIG-");
}

std::optional<bool> given_by_slurm(const Machine& machine, const NvmlGpu& gpu) {
    // Slurm itself set a hook's variables. In a job, the user may have changed this one.
    const std::string list = machine.visit.hook ? machine.variables.get("CUDA_VISIBLE_DEVICES") : "";
    const auto entries = split(list, ',');
    const auto is_named = [&](const MigInstance& instance) {
        return is_uuid(instance.uuid) && holds(entries, instance.uuid);
    };
    if ((is_uuid(gpu.uuid) && holds(entries, gpu.uuid)) ||
        std::ranges::any_of(gpu.mig_instances.value_or(std::vector<MigInstance>{}), is_named))
        return true;
    if (std::ranges::all_of(entries, is_uuid)) return false;
    const auto indexes = slurm_gpu_indexes(machine.variables);
    if (indexes.empty()) return false;
    // A device cgroup leaves a job exactly its own.
    if (!machine.visit.hook && indexes.size() == nvml_gpus(machine).size() && !gpu.mig_enabled) return true;
    return slurm_lists(machine, gpu, indexes);
}

}  // namespace

std::vector<unsigned> parse_indexes(std::string_view list) {
    std::vector<unsigned> indexes;
    for (const auto entry : split(list, ',')) {
        if (const auto index = parse_number<unsigned>(entry)) indexes.push_back(*index);
    }
    return indexes;
}

std::vector<unsigned> slurm_gpu_indexes(const Variables& variables) {
    return parse_indexes(variables.find("SLURM_STEP_GPUS").value_or(variables.get("SLURM_JOB_GPUS")));
}

std::optional<bool> slurm_lists(const Machine& machine, const NvmlGpu& gpu, const std::vector<unsigned>& indexes) {
    if (!gpu.minor) return std::nullopt;
    if (const auto order = slurm_order(machine)) return is_listed(*order, *gpu.minor, indexes);
    // A job in a container cannot see Slurm's files, so the usual orders stand in. A hook acts, and may not guess.
    if (machine.visit.hook || has_gres_conf(machine) || std::ranges::any_of(nvml_gpus(machine), &NvmlGpu::mig_enabled))
        return std::nullopt;
    auto minors = minors_in_pci_order(machine);
    const auto by_bus = is_listed(minors, *gpu.minor, indexes);
    std::ranges::sort(minors);
    return by_bus == is_listed(minors, *gpu.minor, indexes) ? by_bus : std::nullopt;
}

std::optional<bool> was_given(const Machine& machine, const NvmlGpu& gpu) {
    if (machine.place.in_slurm_job()) return given_by_slurm(machine, gpu);
    if (machine.place.container != ContainerRuntime::kubernetes) return false;
    // A privileged pod, or one with NVIDIA_VISIBLE_DEVICES=all, reaches every GPU without having been given any.
    const bool named = !gpu.uuid.empty() && contains(machine.variables.get("NVIDIA_VISIBLE_DEVICES"), gpu.uuid);
    if (named || gpu_nodes(machine).size() < machine.kernel.pci.or_empty().gpus.size()) return true;
    return std::nullopt;
}

bool shares_its_gpus(const Machine& machine) {
    // Slurm does not tell a hook whether the job had shards, so it is enough that the node has them.
    if (machine.visit.hook && machine.slurm_numbering && machine.slurm_numbering->shared == true) return true;
    return machine.variables.has("SLURM_SHARDS_ON_NODE") || machine.variables.has("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
}

std::vector<const NvmlGpu*> maybe_visible(const Machine& machine) {
    auto gpus = nvml_gpus(machine);
    const auto value = machine.variables.find("CUDA_VISIBLE_DEVICES");
    // Unless the GPUs are alike, CUDA's order is not NVML's.
    const auto differs = [&](const NvmlGpu* gpu) { return gpu->name != gpus.front()->name || gpu->mig_enabled; };
    if (!value || std::ranges::any_of(gpus, differs)) return gpus;
    Strings uuids;
    for (const NvmlGpu* gpu : gpus) uuids.push_back(gpu->uuid);
    std::vector<const NvmlGpu*> chosen;
    for (const auto position : nvidia::read_visible_devices(*value, uuids).chosen) chosen.push_back(gpus[position]);
    return chosen;
}

}  // namespace cuwhy
