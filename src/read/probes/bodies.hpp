#pragma once

#include <functional>
#include <string>

#include "base/file_tree.hpp"
#include "facts/probes.hpp"
#include "nvidia/nvml_values.hpp"
#include "read/probes/reporter.hpp"

/// What each probe does in its child. A library is given by name, for the loader to find, or by path.
namespace cuwhy {

/// Opening a node starts an idle GPU, and old drivers answer /proc reads from the card: either can hang.
void probe_devices(Reporter<DevicesReport>& reporter, const FileTree& tree, bool open_nodes);

enum class HealthDepth : std::uint8_t { none, quick, full };
void probe_nvml(Reporter<NvmlReport>& reporter, const std::string& library_name, HealthDepth depth);
/// The last part of that probe. `full` adds the queries that read the GPU's flash memory.
void ask_health(VendorLibrary<NvmlReport>& library, NvmlReport& report, HealthDepth depth);

struct HoldersProbe {
    std::vector<int> listed_pids;  ///< described even if they have no node open
    std::optional<unsigned> uvm_major;
    bool all_mappings = false;  ///< also find those that only map a node
};
/// Reading a process's memory map waits for a lock that a process stuck in the driver may hold.
void probe_holders(Reporter<HoldersReport>& reporter, const FileTree& tree, const HoldersProbe& probe);

struct CudaProbe {
    std::string library;
    std::string jit_library;  ///< loaded first, where the loader would not find it
    int ordinal = 0;          ///< the device to try
    std::string only_uuid;    ///< if given, the other GPUs are hidden, which makes cuInit quicker
    std::function<std::string(const CudaDevice&)> refusal;  ///< why a context must not be made there, if so
};
void probe_cuda(Reporter<CudaReport>& reporter, const CudaProbe& probe);

void probe_both_names(Reporter<BothNamesReport>& reporter, const std::string& first, const std::string& second);

void probe_cufile(Reporter<CufileReport>& reporter, const std::string& library_name);

/// CUDA and NVML number the modes alike.
constexpr ComputeMode compute_mode_of(int number) {
    if (number == 0) return ComputeMode::shared;
    if (number == 1 || number == 3) return ComputeMode::exclusive;
    return number == 2 ? ComputeMode::prohibited : ComputeMode::unknown;
}

/// Whether `value` has a known meaning. If not, it is added to `unknown`.
bool note_if_unknown(nvidia::nvml::Enum which, std::uint64_t value, std::optional<Strings>& unknown);

/// Keeps the driver from writing files, and the user's debugging switches from failing the test.
void prepare_cuda_variables();

}  // namespace cuwhy
