#pragma once

#include <array>
#include <cstdint>

#include "nvidia/symbol.hpp"

/// The part of NVML that the probes call. A name without a suffix is the oldest form of its function.
namespace cuwhy::nvidia::nvml {

using Device = void*;

constexpr int success = 0;
constexpr int invalid_argument = 2;
constexpr int not_supported = 3;
constexpr int no_permission = 4;
constexpr int not_found = 6;
constexpr int insufficient_size = 7;
constexpr int insufficient_power = 8;
constexpr int timeout = 10;
constexpr int interrupt_trouble = 11;
constexpr int function_not_found = 13;
constexpr int corrupted_inforom = 14;
constexpr int gpu_is_lost = 15;
constexpr int reset_required = 16;
constexpr int operating_system = 17;
constexpr int version_mismatch = 18;
constexpr int unknown_error = 999;

constexpr int virtual_gpu_guest = 2;
constexpr int virtual_gpu_host = 3;
constexpr unsigned fabric_not_started = 1;
constexpr unsigned fabric_in_progress = 2;
constexpr unsigned fabric_completed = 3;

struct Memory {
    std::uint64_t total;
    std::uint64_t free;
    std::uint64_t used;  ///< includes the driver's reserve
};

struct MemoryV2 {
    std::uint32_t version = sizeof(MemoryV2) | (2U << 24U);
    std::uint64_t total = 0;
    std::uint64_t reserved = 0;
    std::uint64_t free = 0;
    std::uint64_t used = 0;
};

/// The _v2 call fills a struct of the same size whose numbers lie in the same places.
struct PciInfo {
    std::array<char, 16> legacy_bus_id;
    unsigned domain;
    unsigned bus;
    unsigned device;
    unsigned device_id;
    unsigned subsystem_id;
    std::array<char, 32> bus_id;
};

struct ProcessInfo {
    unsigned pid;
    std::uint64_t bytes;  ///< all ones if unknown
    unsigned gpu_instance;
    unsigned compute_instance;
};

struct OldProcessInfo {
    unsigned pid;
    std::uint64_t bytes;
};

struct FabricInfo {
    std::array<unsigned char, 16> cluster;
    int status;
    unsigned clique;
    unsigned char state;
};

/// Version 2 ends before the summary.
struct FabricHealth {
    static constexpr std::uint32_t version_2 = 36 | (2U << 24U);
    static constexpr std::uint32_t version_3 = 40 | (3U << 24U);

    std::uint32_t version = version_3;
    FabricInfo info{};
    unsigned mask = 0;
    unsigned char summary = 0;
};

constexpr Symbol<int()> init{"nvmlInit_v2"};
constexpr Symbol<int(char*, unsigned)> driver_version{"nvmlSystemGetDriverVersion"};
constexpr Symbol<int(unsigned*)> device_count{"nvmlDeviceGetCount_v2"};
constexpr Symbol<int(unsigned, Device*)> device_by_index{"nvmlDeviceGetHandleByIndex_v2"};
constexpr Symbol<int(Device, char*, unsigned)> device_name{"nvmlDeviceGetName"};
constexpr Symbol<int(Device, char*, unsigned)> device_uuid{"nvmlDeviceGetUUID"};
constexpr Symbol<int(Device, PciInfo*)> pci_info{"nvmlDeviceGetPciInfo_v3"};
constexpr Symbol<int(Device, PciInfo*)> pci_info_old{"nvmlDeviceGetPciInfo_v2"};
constexpr Symbol<int(Device, unsigned*)> minor_number{"nvmlDeviceGetMinorNumber"};
constexpr Symbol<int(Device, int*, int*)> compute_capability{"nvmlDeviceGetCudaComputeCapability"};
constexpr Symbol<int(Device, MemoryV2*)> memory_info{"nvmlDeviceGetMemoryInfo_v2"};
constexpr Symbol<int(Device, Memory*)> memory_info_old{"nvmlDeviceGetMemoryInfo"};
constexpr Symbol<int(Device, int*)> compute_mode{"nvmlDeviceGetComputeMode"};
constexpr Symbol<int(Device, unsigned*, unsigned*)> mig_mode{"nvmlDeviceGetMigMode"};
constexpr Symbol<int(Device, unsigned*)> most_mig_devices{"nvmlDeviceGetMaxMigDeviceCount"};
constexpr Symbol<int(Device, unsigned, Device*)> mig_device_by_index{"nvmlDeviceGetMigDeviceHandleByIndex"};
constexpr Symbol<int(Device, FabricInfo*)> fabric_info{"nvmlDeviceGetGpuFabricInfo"};
constexpr Symbol<int(Device, FabricHealth*)> fabric_health{"nvmlDeviceGetGpuFabricInfoV"};

constexpr Symbol<int(Device, int*)> virtualization_mode{"nvmlDeviceGetVirtualizationMode"};

// Not _v3: drivers 535.43 to 535.86 wrote longer records through it than their header says.
template <typename Record>
using ProcessList = Symbol<int(Device, unsigned*, Record*)>;
constexpr ProcessList<ProcessInfo> compute_processes{"nvmlDeviceGetComputeRunningProcesses_v2"};
constexpr ProcessList<ProcessInfo> graphics_processes{"nvmlDeviceGetGraphicsRunningProcesses_v2"};
constexpr ProcessList<ProcessInfo> mps_processes{"nvmlDeviceGetMPSComputeRunningProcesses_v2"};
constexpr ProcessList<OldProcessInfo> compute_processes_old{"nvmlDeviceGetComputeRunningProcesses"};
constexpr ProcessList<OldProcessInfo> graphics_processes_old{"nvmlDeviceGetGraphicsRunningProcesses"};

}  // namespace cuwhy::nvidia::nvml
