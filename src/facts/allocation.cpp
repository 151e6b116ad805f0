#include "facts/allocation.hpp"

#include <algorithm>

#include "base/ranges.hpp"
#include "facts/queries.hpp"
#include "nvidia/visible_devices.hpp"

namespace cuwhy {
namespace {

/// The minor numbers of all of the node's GPUs, in PCI order; none if some are out of sight.
std::vector<unsigned> minors_in_pci_order(const Machine& machine) {
    std::vector<unsigned> minors;
    // The module lists every GPU, and NVML only those that the device cgroup allows.
    for (const auto& gpu : machine.probes.devices ? machine.probes.devices->report.gpus : std::vector<ModuleGpu>{}) {
        if (!gpu.minor) return {};
        minors.push_back(*gpu.minor);
    }
    const auto is_bound = [](const PciDevice& gpu) { return gpu.driver == "nvidia"; };
    const bool all_seen =
        std::cmp_greater_equal(minors.size(), std::ranges::count_if(machine.kernel.pci.or_empty().gpus, is_bound));
    return all_seen ? minors : std::vector<unsigned>{};
}

std::optional<bool> is_listed(std::vector<unsigned> minors, const SlurmNumbering& numbering, unsigned minor,
                              const std::vector<unsigned>& indexes) {
    if (numbering.uncertain) return std::nullopt;
    if (!numbering.minors.empty()) std::erase_if(minors, [&](unsigned one) { return !holds(numbering.minors, one); });
    if (!numbering.pci_order) std::ranges::sort(minors);
    if (std::ranges::any_of(indexes, [&](unsigned index) { return index >= minors.size(); })) return std::nullopt;
    return std::ranges::any_of(indexes, [&](unsigned index) { return minors[index] == minor; });
}

std::optional<bool> given_by_slurm(const Machine& machine, const NvmlGpu& gpu) {
    // Slurm itself set a hook's variables. In a job, the user may have changed this one.
    const std::string uuids = machine.visit.hook ? machine.variables.get("CUDA_VISIBLE_DEVICES") : "";
    if (uuids.starts_with("GPU-") || uuids.starts_with("MIG-")) {
        const auto is_named = [&](const MigInstance& instance) { return holds(split(uuids, ','), instance.uuid); };
        return holds(split(uuids, ','), gpu.uuid) ||
               std::ranges::any_of(gpu.mig_instances.value_or(std::vector<MigInstance>{}), is_named);
    }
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
    const auto minors = minors_in_pci_order(machine);
    // Each MIG instance takes an index of its own.
    const bool has_mig = std::ranges::any_of(nvml_gpus(machine), [](const NvmlGpu* one) { return one->mig_enabled; });
    if (minors.empty() || !gpu.minor || has_mig) return std::nullopt;
    if (machine.slurm_numbering) return is_listed(minors, *machine.slurm_numbering, *gpu.minor, indexes);
    const auto by_pci = is_listed(minors, {true, {}}, *gpu.minor, indexes);
    return by_pci == is_listed(minors, {false, {}}, *gpu.minor, indexes) ? by_pci : std::nullopt;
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
