#pragma once

#include "nvidia/nvml_abi.hpp"

/// The part of NVML that tells a GPU's health.
namespace cuwhy::nvidia::nvml {

namespace fields {
constexpr unsigned ecc_enabled = 1;
constexpr unsigned uncorrected_since_reset = 4;
constexpr unsigned retired_for_single_bits = 29;
constexpr unsigned retired_for_double_bits = 30;
constexpr unsigned retirement_pending = 31;
constexpr unsigned nvlink_count = 91;
constexpr unsigned pcie_replays = 94;
constexpr unsigned remap_pending = 144;
constexpr unsigned remap_failed = 145;
constexpr unsigned nvlink_state = 165;  ///< its scope is the link
constexpr unsigned recovery_action = 230;
}  // namespace fields

namespace recovery {
constexpr unsigned none = 0;
}  // namespace recovery

namespace clocks {
constexpr std::uint64_t idle = 0x1;
constexpr std::uint64_t hardware_slowdown = 0x8;
constexpr std::uint64_t software_thermal = 0x20;
constexpr std::uint64_t hardware_thermal = 0x40;
constexpr std::uint64_t power_brake = 0x80;
constexpr std::uint64_t slowdowns = hardware_slowdown | software_thermal | hardware_thermal | power_brake;
}  // namespace clocks

constexpr int double_value = 0;
constexpr int unsigned_value = 1;
constexpr int signed_value = 5;
constexpr int short_value = 6;
constexpr unsigned nvlink_active = 1;
constexpr unsigned nvlink_asleep = 2;  ///< to save power
constexpr int p2p_reads = 0;
constexpr int p2p_ok = 0;

struct FieldValue {
    unsigned id = 0;
    unsigned scope = 0;
    std::int64_t time = 0;
    std::int64_t latency = 0;
    int type = 0;
    int status = not_supported;
    std::uint64_t bits = 0;  ///< a union, of which `type` says how much is filled
};

struct Utilization {
    unsigned gpu;
    unsigned memory;
};

constexpr Symbol<int(Device, int, FieldValue*)> field_values{"nvmlDeviceGetFieldValues"};
constexpr Symbol<int(Device, std::uint64_t*)> clock_reasons{"nvmlDeviceGetCurrentClocksEventReasons"};
constexpr Symbol<int(Device, std::uint64_t*)> clock_reasons_old{"nvmlDeviceGetCurrentClocksThrottleReasons"};
constexpr Symbol<int(Device, unsigned*)> power_limit{"nvmlDeviceGetEnforcedPowerLimit"};
constexpr Symbol<int(Device, unsigned*)> link_width{"nvmlDeviceGetCurrPcieLinkWidth"};
constexpr Symbol<int(Device, unsigned*)> widest_link{"nvmlDeviceGetMaxPcieLinkWidth"};
constexpr Symbol<int(Device, Utilization*)> utilization{"nvmlDeviceGetUtilizationRates"};
constexpr Symbol<int(Device, Device, int, int*)> p2p_status{"nvmlDeviceGetP2PStatus"};
constexpr Symbol<int(Device)> validate_inforom{"nvmlDeviceValidateInforom"};

}  // namespace cuwhy::nvidia::nvml
