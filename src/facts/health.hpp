#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "facts/fact.hpp"

/// The state of the hardware. A value that is absent could not be had, which is routine and never a fault.
namespace cuwhy {

/// What NVML says of one GPU.
struct GpuHealth {
    unsigned index = 0;
    std::vector<int> errors;  ///< the codes that the queries returned, other than "not supported"
    std::optional<unsigned> recovery_action;
    std::optional<bool> ecc_enabled;
    std::optional<std::uint64_t> uncorrected_errors;  ///< since the last reset or driver load
    std::optional<std::uint64_t> retired_pages;
    std::optional<bool> retirement_pending;
    std::optional<bool> remap_pending;
    std::optional<bool> remap_failed;
    std::optional<std::uint64_t> clock_reasons;  ///< a slowdown stays in it only if two samples showed it
    std::optional<unsigned> power_limit_watts;
    std::optional<unsigned> link_width;
    std::optional<unsigned> widest_link;
    std::optional<unsigned> busy_percent;  ///< asked only beside a narrow link
    std::optional<std::uint64_t> replays;
    std::optional<unsigned> nvlinks_up;  ///< absent unless every link told its state
    std::optional<bool> offers_p2p;      ///< to the next GPU; asked only without NVLink
    std::optional<unsigned> nvlinks;
    std::optional<Strings> unknown_values;  ///< such as "NVLink state 9"
};

/// All the Xids of one number on one device since the log last showed it starting afresh, told by the latest.
struct XidEvent {
    std::string address;
    int number = 0;
    bool from_switch = false;
    unsigned count = 1;
    std::optional<double> age_seconds;
    std::optional<int> pid;
    std::string process;
    std::string detail;  ///< the rest of the line
};

struct IommuFault {
    std::string address;
    std::string message;
};

struct FaultLog {
    std::vector<XidEvent> xids;  ///< the latest last
    std::vector<IommuFault> iommu_faults;
};

/// A GPU's place on the PCI bus.
struct PciPath {
    std::string address;
    std::optional<bool> answers;  ///< to a read of its configuration
    std::optional<unsigned> slot_width;
    bool iommu_translates = false;
    std::string pcie_switch;           ///< the topmost one above it
    std::optional<Strings> acs_ports;  ///< the switch ports above it that send peer traffic up to the CPU
};

struct InfinibandPort {
    std::string device;
    unsigned number = 0;
    std::string state;  ///< ACTIVE, DOWN, INIT or ARMED
};

struct Network {
    std::vector<InfinibandPort> infiniband;
    bool has_verbs_devices = false;
    bool has_verbs_library = false;
    std::optional<Strings> interfaces;  ///< listed only where NCCL_SOCKET_IFNAME is set
};

/// What the kernel says; NVML's part is among the probes.
struct Health {
    std::optional<double> uptime_seconds;
    Fact<FaultLog> log;
    std::vector<PciPath> pci;
    Network network;
};

}  // namespace cuwhy
