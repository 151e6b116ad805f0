#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "facts/health.hpp"
#include "facts/processes.hpp"

namespace cuwhy {

enum class Ending : std::uint8_t { finished, not_started, exited, signalled, hung };

/// How a probe's process fared.
struct ProbeRun {
    Ending ending = Ending::finished;
    std::string step;  ///< the call it was in
    int status = 0;    ///< exit code or signal
    double seconds = 0;
    double seconds_in_step = 0;
    std::string output;
    bool gave_up_root = false;  ///< because another user could have altered a library it loads

    [[nodiscard]] bool crashed() const { return ending == Ending::exited || ending == Ending::signalled; }
};

/// What a probe found before it ended, in whatever way.
template <typename Report>
struct Probed {
    ProbeRun run;
    Report report;
};

struct LoadedLibrary {
    std::string path;
    std::string error;  ///< the loader's words, if it failed
};

struct FailedCall {
    std::string call;
    int code = 0;
};

struct DeviceNode {
    std::string path;
    bool is_device = false;
    unsigned major = 0;
    unsigned minor = 0;
    unsigned mode = 0;
    unsigned group = 0;
    bool mode_allows = false;  ///< whether the file's mode lets this process read and write it
    int open_error = 0;
};

/// A GPU as /proc/driver/nvidia lists it.
struct ModuleGpu {
    std::string pci_address;
    std::string model;
    std::string uuid;
    std::optional<unsigned> minor;
    std::optional<std::string> vbios;
};

struct DevicesReport {
    std::vector<DeviceNode> nodes;
    std::vector<ModuleGpu> gpus;
};

enum class ComputeMode : std::uint8_t { unknown, shared, exclusive, prohibited };

constexpr std::string_view name_of(ComputeMode mode) {
    constexpr std::array names{"unknown", "default", "exclusive", "prohibited"};
    return names.at(static_cast<std::size_t>(mode));
}

struct GpuMemory {
    std::uint64_t total = 0;
    std::uint64_t free = 0;
    std::optional<std::uint64_t> reserved;  ///< by the driver; drivers before 510 do not say

    [[nodiscard]] std::uint64_t used() const {
        const std::uint64_t not_used = free + reserved.value_or(0);
        return total > not_used ? total - not_used : 0;
    }
};

struct MigInstance {
    std::string uuid;
    std::string name;
    std::optional<GpuMemory> memory;
};

/// A context, as NVML lists it: under its creator's pid, alive or not.
struct ListedProcess {
    int pid = 0;
    std::optional<std::uint64_t> bytes;
    bool graphics = false;
    std::string instance;  ///< the UUID of its MIG instance
};

struct NvmlGpu {
    unsigned index = 0;
    int error = 0;  ///< from asking for its handle; nothing below is known then
    std::string name;
    std::string uuid;
    std::string pci_address;
    std::optional<unsigned> minor;
    std::optional<GpuMemory> memory;
    ComputeMode compute_mode = ComputeMode::unknown;
    bool mig_enabled = false;
    std::optional<std::vector<MigInstance>> mig_instances;  ///< those this process may use
    bool fabric_pending = false;
    std::optional<int> fabric_status;  ///< NVML's code for how joining the fabric ended
    std::optional<std::vector<ListedProcess>> processes;
    std::optional<bool>
        memory_is_hosts;            ///< managed by the OS (Grace) or a hypervisor (vGPU), so no process need own it
    std::optional<int> capability;  ///< 90 for sm_90
    std::optional<unsigned> fabric_health_mask;
    std::optional<unsigned> fabric_health_summary;
    std::optional<Strings> unknown_values;  ///< such as "compute mode 9"
};

struct NvmlReport {
    LoadedLibrary library;
    std::optional<FailedCall> failure;
    std::string driver_version;
    std::vector<NvmlGpu> gpus;
    bool complete = false;
    std::optional<std::vector<GpuHealth>> health;  ///< asked last, and filed apart, in `Probes`
};

struct CudaDevice {
    int ordinal = 0;
    std::string name;
    std::string uuid;  ///< without GPU- or MIG-
    std::string pci_address;
    int capability = 0;  ///< 90 for sm_90
    std::uint64_t memory = 0;
    ComputeMode compute_mode = ComputeMode::unknown;
};

/// One GPU's test: a context, an allocation, a kernel and a verified copy.
struct KernelTrial {
    int ordinal = 0;
    std::string skipped_because;
    std::optional<FailedCall> failure;
    unsigned wrong_values = 0;
    bool passed = false;
};

struct CudaReport {
    LoadedLibrary library;
    int driver_cuda = 0;
    std::optional<FailedCall> failure;  ///< in cuInit or while listing devices
    std::optional<std::vector<CudaDevice>> devices;
    std::optional<KernelTrial> trial;
};

/// libcuda.so.1, then libcuda.so, in one process.
struct BothNamesReport {
    LoadedLibrary second_library;
    std::optional<int> first_init;
    std::optional<int> second_init;
};

struct CufileReport {
    LoadedLibrary library;
    std::optional<int> status;
};

struct SkippedProbe {
    std::string what;
    std::string why;
};

struct Probes {
    std::optional<Probed<DevicesReport>> devices;
    std::optional<Probed<NvmlReport>> nvml;
    std::optional<Probed<std::vector<GpuHealth>>> health;
    std::optional<Probed<HoldersReport>> holders;
    std::optional<Strings> still_releasing;      ///< UUIDs of GPUs whose unaccounted memory had not settled
    std::optional<Probed<CudaReport>> cuda;      ///< lists the devices and tries the first
    std::vector<Probed<CudaReport>> other_gpus;  ///< each tries one more
    std::optional<Probed<BothNamesReport>> both_names;
    std::optional<Probed<CufileReport>> cufile;
    std::vector<SkippedProbe> skipped;
};

}  // namespace cuwhy
