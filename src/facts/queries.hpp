#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "facts/machine.hpp"

/// Questions about a machine that collectors, rules and reports all ask.
namespace cuwhy {

/// The running kernel module's version; empty if unknown.
std::string module_version(const Machine& machine);
/// Slurm's name for it, or else its host name without the domain.
std::string node_name(const Machine& machine);

const DeviceNode* find_node(const Machine& machine, std::string_view path);
/// The /dev/nvidiaN that exist.
std::vector<const DeviceNode*> gpu_nodes(const Machine& machine);

/// The GPUs that NVML could open.
std::vector<const NvmlGpu*> nvml_gpus(const Machine& machine);
const NvmlGpu* nvml_gpu_of(const Machine& machine, const CudaDevice& device);
/// The UUID of the one GPU that --gpu names so.
Result<std::string> find_gpu(const Machine& machine, const std::string& id);

/// The devices that CUDA lists; none if it did not get that far.
std::vector<CudaDevice> cuda_devices(const Machine& machine);
/// The probe that lists the devices, then the probe of each further GPU.
std::vector<const Probed<CudaReport>*> cuda_probes(const Machine& machine);
/// The result of cuInit, if it returned.
std::optional<int> init_result(const Machine& machine);
/// Whether any call of the CUDA probes returned this.
bool cuda_returned(const Machine& machine, int code);
bool nvml_returned(const Machine& machine, int code);
/// Whether cuInit succeeded, which proves that a GPU, its driver and a fitting libcuda are within reach.
bool cuda_starts(const Machine& machine);
/// Whether a kernel gave the right answer on every visible GPU.
bool cuda_works(const Machine& machine);

}  // namespace cuwhy
