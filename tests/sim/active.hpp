#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

/// What `cuwhy test` needs of the simulated GPU. Its work takes no real time, but moves a clock that events read.
///
/// A GPU's own settings are gpuN.active.KEY: `sm_mhz`, `bad_sm.WORK`, and for each kind of work the percentage of a
/// sound card's speed.
namespace sim {

int design_attribute(int attribute);
/// Runs it at once, if it is one of the test's kernels.
bool run_active_kernel(const std::string& name, void** parameters, unsigned blocks);
void time_host_copy(std::size_t bytes);
void time_event();

}  // namespace sim
