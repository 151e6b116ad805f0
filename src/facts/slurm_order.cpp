// Follows gres_gpu.c and gpu.c in Slurm's source.
#include "facts/slurm_order.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "facts/queries.hpp"

namespace cuwhy {
namespace {

using Minors = std::vector<unsigned>;

/// Snapshots from before `detection` was stored hold only what follows from it.
std::string detection_of(const SlurmNumbering& numbering) {
    if (numbering.detection) return *numbering.detection;
    if (numbering.pci_order) return "nvml";
    return numbering.minors.empty() ? "nvidia" : "";
}

/// The model as Slurm spells it, of which a `Type` is any part.
std::string detected_type(const Machine& machine, unsigned minor) {
    const ModuleGpu* gpu =
        find_first(machine.probes.devices->report.gpus, [&](const ModuleGpu& one) { return one.minor == minor; });
    std::string type = gpu != nullptr ? lowercase(gpu->model) : "";
    std::ranges::replace(type, ' ', '_');
    return type;
}

Minors only(Minors all, const Minors& chosen) {
    std::erase_if(all, [&](unsigned minor) { return !holds(chosen, minor); });
    return all;
}

/// A slurmd that lacks the library only logs that, and keeps the order of the files. So both orders must be the same.
Result<Minors> checked_files(const Machine& machine, const SlurmNumbering& numbering, const Minors& all) {
    const Minors& files = numbering.minors;
    if (!numbering.counts && files.size() != all.size())
        return failure("gres.conf has AutoDetect beside File= entries, and the node's Gres= is not in slurm.conf");
    const auto differs = [&](unsigned minor) {
        return detected_type(machine, minor) != detected_type(machine, files.front());
    };
    if (!std::ranges::is_sorted(files) || (numbering.pci_order && only(all, files) != files) ||
        std::ranges::any_of(files, differs))
        return failure("gres.conf has AutoDetect beside File= entries, and the two may give different orders");
    return files;
}

/// Slurm numbers only the GPUs that `Gres=` asks for, so one that is left out shifts the rest.
Result<Minors> detected_gpus(const Machine& machine, const SlurmNumbering& numbering, const Minors& all) {
    if (!numbering.counts) {
        if (all.size() == 1) return all;
        return failure("the node's Gres=, which says which of the detected GPUs count, is not in slurm.conf");
    }
    Minors taken;
    for (const auto& gres : *numbering.counts) {
        Minors fitting = all;
        std::erase_if(fitting, [&](unsigned minor) { return !contains(detected_type(machine, minor), gres.type); });
        if (fitting.size() != gres.count || !only(taken, fitting).empty())
            return failure(formatted("the node's Gres= asks for {} of type '{}', but {} would fit",
                                     counted(gres.count, "GPU"), gres.type.empty() ? "any" : gres.type,
                                     fitting.size()));
        append(taken, fitting);
    }
    Minors by_bus = only(all, taken);
    std::ranges::sort(taken);
    const std::string detection = detection_of(numbering);
    if (detection == "full" && by_bus != taken)
        return failure("with AutoDetect=full, the order depends on whether slurmd has NVML");
    return detection == "nvml" ? by_bus : taken;
}

}  // namespace

Minors minors_in_pci_order(const Machine& machine) {
    Minors minors;
    // The module lists every GPU, and NVML only those that the device cgroup allows.
    for (const auto& gpu : machine.probes.devices ? machine.probes.devices->report.gpus : std::vector<ModuleGpu>{}) {
        if (!gpu.minor) return {};
        minors.push_back(*gpu.minor);
    }
    const auto is_bound = [](const PciDevice& gpu) { return gpu.driver == "nvidia"; };
    const bool all_seen =
        std::cmp_greater_equal(minors.size(), std::ranges::count_if(machine.kernel.pci.or_empty().gpus, is_bound));
    return all_seen ? minors : Minors{};
}

bool has_gres_conf(const Machine& machine) {
    const auto& numbering = machine.slurm_numbering;
    return numbering && (numbering->uncertain || !numbering->minors.empty() || !detection_of(*numbering).empty());
}

Result<Minors> slurm_order(const Machine& machine) {
    if (!has_gres_conf(machine)) return failure("no gres.conf that lists this node's GPUs was found");
    const SlurmNumbering& numbering = *machine.slurm_numbering;
    if (numbering.uncertain) return failure(numbering.doubt.value_or("gres.conf could mean several orders"));
    if (std::ranges::any_of(nvml_gpus(machine), &NvmlGpu::mig_enabled))
        return failure("MIG is on, and each instance takes an index of its own");
    const std::string detection = detection_of(numbering);
    if (detection.empty()) return numbering.minors;
    if (!holds(Strings{"nvml", "nvidia", "full"}, detection))
        return failure(formatted("cuwhy does not know how AutoDetect={} numbers GPUs", detection));
    const Minors all = minors_in_pci_order(machine);
    if (all.empty()) return failure("the driver does not show all of the node's GPUs");
    return numbering.minors.empty() ? detected_gpus(machine, numbering, all) : checked_files(machine, numbering, all);
}

}  // namespace cuwhy
