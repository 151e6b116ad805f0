#pragma once

#include <vector>

#include "base/result.hpp"
#include "facts/machine.hpp"

namespace cuwhy {

/// The minor numbers of all of the node's GPUs, in PCI order; none if some are out of sight.
std::vector<unsigned> minors_in_pci_order(const Machine& machine);

/// Whether a gres.conf was found that speaks of this node's GPUs.
bool has_gres_conf(const Machine& machine);

/// The minor number that each of Slurm's indexes stands for, or why that is not certain.
Result<std::vector<unsigned>> slurm_order(const Machine& machine);

}  // namespace cuwhy
