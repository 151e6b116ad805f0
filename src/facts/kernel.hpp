#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "facts/fact.hpp"

namespace cuwhy {

struct PciDevice {
    std::string address;  ///< 0000:3b:00.0
    unsigned device_id = 0;
    std::string driver;  ///< the one bound to it, if any
};

struct PciBus {
    std::vector<PciDevice> gpus;
    unsigned switches = 0;  ///< NVSwitches
    /// The ConnectX functions that manage Blackwell's NVSwitches, which are not on the bus. Sought if a link is down.
    std::optional<unsigned> switch_bridges;
};

enum class ModuleFlavor : std::uint8_t { unknown, proprietary, open };

struct KernelModule {
    bool loaded = false;
    std::string version;
    ModuleFlavor flavor = ModuleFlavor::unknown;
};

/// The kernel's side of the driver.
struct Kernel {
    Fact<PciBus> pci;
    Fact<KernelModule> module;
    Fact<bool> uvm_loaded;
    std::optional<unsigned> uvm_major;
    bool has_nvidia_modprobe = false;
    std::optional<bool> secure_boot;
    Fact<Strings> kernels_with_module;  ///< releases under /lib/modules that have nvidia.ko; sought when not loaded
    Fact<Strings> log;                  ///< what the kernel said about the driver; read when something is wrong
};

}  // namespace cuwhy
