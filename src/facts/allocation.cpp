#include "facts/allocation.hpp"

#include "base/ranges.hpp"
#include "facts/queries.hpp"

namespace cuwhy {
namespace {

/// Slurm counts in PCI order or in the order of the device files, as its settings say. They cannot be seen from a
/// job, so an index is trusted only where both orders lead to the same GPU.
bool listed_in_both_orders(const Machine& machine, const NvmlGpu& gpu, const std::vector<unsigned>& indexes) {
    return holds(indexes, gpu.index) && gpu.minor && holds(indexes, *gpu.minor) && !gpu.mig_enabled &&
           nvml_gpus(machine).size() >= machine.kernel.pci.or_empty().gpus.size();
}

}  // namespace

std::vector<unsigned> slurm_gpu_indexes(const Variables& variables) {
    const std::string list = variables.find("SLURM_STEP_GPUS").value_or(variables.get("SLURM_JOB_GPUS"));
    std::vector<unsigned> indexes;
    for (const auto entry : split(list, ',')) {
        if (const auto index = parse_number<unsigned>(entry)) indexes.push_back(*index);
    }
    return indexes;
}

bool was_given(const Machine& machine, const NvmlGpu& gpu) {
    const std::size_t reachable = nvml_gpus(machine).size();
    if (machine.place.in_slurm_job()) {
        if (machine.variables.has("SLURM_SHARDS_ON_NODE")) return false;
        const auto indexes = slurm_gpu_indexes(machine.variables);
        return indexes.size() == reachable || listed_in_both_orders(machine, gpu, indexes);
    }
    if (machine.place.container != ContainerRuntime::kubernetes) return false;
    // A privileged pod, or one with NVIDIA_VISIBLE_DEVICES=all, reaches every GPU without having been given any.
    const bool named = !gpu.uuid.empty() && contains(machine.variables.get("NVIDIA_VISIBLE_DEVICES"), gpu.uuid);
    return named || gpu_nodes(machine).size() < machine.kernel.pci.or_empty().gpus.size();
}

}  // namespace cuwhy
