#pragma once

#include "nvidia/cuda_abi.hpp"
#include "nvidia/nvml_health_abi.hpp"

/// What the active test calls beyond the probes.
namespace cuwhy::nvidia::cu {

constexpr int ecc_uncorrectable = 214;

constexpr int attribute_clock_khz = 13;
constexpr int attribute_sms = 16;
constexpr int attribute_integrated = 18;
constexpr int attribute_ecc = 32;
constexpr int attribute_memory_clock_khz = 36;
constexpr int attribute_bus_bits = 37;
constexpr unsigned event_blocking = 1;

inline constexpr Symbol<int(std::size_t*, std::size_t*)> memory_left{"cuMemGetInfo_v2"};
inline constexpr Symbol<int(void**, std::size_t, unsigned)> host_allocate{"cuMemHostAlloc"};
inline constexpr Symbol<int(DevicePointer, unsigned char, std::size_t)> set_bytes{"cuMemsetD8_v2"};
inline constexpr Symbol<int(DevicePointer, const void*, std::size_t, Handle)> send_to_device{"cuMemcpyHtoDAsync_v2"};
inline constexpr Symbol<int(void*, DevicePointer, std::size_t, Handle)> send_to_host{"cuMemcpyDtoHAsync_v2"};
inline constexpr Symbol<int(DevicePointer, Handle, DevicePointer, Handle, std::size_t, Handle)> send_to_peer{
    "cuMemcpyPeerAsync"};
inline constexpr Symbol<int(int*, int, int)> can_access_peer{"cuDeviceCanAccessPeer"};
inline constexpr Symbol<int(Handle, unsigned)> enable_peer_access{"cuCtxEnablePeerAccess"};
inline constexpr Symbol<int(Handle*, unsigned)> event_create{"cuEventCreate"};
inline constexpr Symbol<int(Handle, Handle)> event_record{"cuEventRecord"};
inline constexpr Symbol<int(Handle)> event_synchronize{"cuEventSynchronize"};
inline constexpr Symbol<int(float*, Handle, Handle)> event_milliseconds{"cuEventElapsedTime"};

}  // namespace cuwhy::nvidia::cu

namespace cuwhy::nvidia::nvml {

namespace clocks {
constexpr std::uint64_t power_capped = 0x4;
}  // namespace clocks

constexpr int sm_clock = 1;
constexpr int memory_clock = 2;
constexpr int core_sensor = 0;
constexpr int corrected_errors = 0;
constexpr int uncorrected_errors = 1;
constexpr int since_reset = 0;
constexpr int p2p_over_nvlink = 2;

constexpr Symbol<int(const char*, Device*)> device_by_uuid{"nvmlDeviceGetHandleByUUID"};
constexpr Symbol<int(Device, int, unsigned*)> clock_mhz{"nvmlDeviceGetClockInfo"};
constexpr Symbol<int(Device, int, unsigned*)> temperature{"nvmlDeviceGetTemperature"};
constexpr Symbol<int(Device, unsigned*)> power_drawn{"nvmlDeviceGetPowerUsage"};
constexpr Symbol<int(Device, unsigned*)> usual_power_limit{"nvmlDeviceGetPowerManagementDefaultLimit"};
constexpr Symbol<int(Device, int, int, std::uint64_t*)> ecc_errors{"nvmlDeviceGetTotalEccErrors"};
constexpr Symbol<int(Device, unsigned*)> link_generation{"nvmlDeviceGetCurrPcieLinkGeneration"};
constexpr Symbol<int(Device, unsigned*)> best_link_generation{"nvmlDeviceGetMaxPcieLinkGeneration"};

}  // namespace cuwhy::nvidia::nvml

namespace cuwhy::nvidia::nccl {

using Communicator = void*;

constexpr int uint64_type = 5;
constexpr int sum = 0;

constexpr Symbol<int(int*)> get_version{"ncclGetVersion"};
constexpr Symbol<int(Communicator*, int, const int*)> init_all{"ncclCommInitAll"};
constexpr Symbol<int()> group_start{"ncclGroupStart"};
constexpr Symbol<int()> group_end{"ncclGroupEnd"};
constexpr Symbol<int(cu::DevicePointer, cu::DevicePointer, std::size_t, int, int, Communicator, cu::Handle)> all_reduce{
    "ncclAllReduce"};

}  // namespace cuwhy::nvidia::nccl
