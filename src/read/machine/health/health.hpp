#pragma once

#include "base/file_tree.hpp"
#include "elf/loader_search.hpp"
#include "facts/machine.hpp"

/// What the kernel knows of the hardware's state. Nothing here calls into NVIDIA's driver or sends a packet.
namespace cuwhy {

/// Needs the machine's place, kernel and variables. Nothing where there is no sign of an NVIDIA GPU.
std::optional<Health> collect_health(const FileTree& tree, const Machine& machine, const elf::LoaderSearch& search);

std::optional<double> uptime_of(const FileTree& tree);
Fact<FaultLog> collect_fault_log(const FileTree& tree, std::optional<double> uptime);
std::vector<PciPath> collect_pci_paths(const FileTree& tree, const Machine& machine);
/// Slow, so it is asked only where NVML has shown a link that is not up and no NVSwitch is on the bus.
std::optional<unsigned> count_switch_bridges(const FileTree& tree, const Machine& machine);

}  // namespace cuwhy
