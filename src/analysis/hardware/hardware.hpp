#pragma once

#include <string>
#include <vector>

#include "analysis/finding.hpp"
#include "analysis/policy.hpp"
#include "facts/machine.hpp"

namespace cuwhy {

/// All that is known of one GPU or NVSwitch. Any source may lack it: a lost GPU is often only in the kernel's log.
struct Card {
    std::string address;
    std::string uuid;
    std::optional<unsigned> index;  ///< NVML's
    const NvmlGpu* nvml = nullptr;
    const PciPath* path = nullptr;
    const DeviceNode* node = nullptr;
    const TestedGpu* tested = nullptr;
    GpuHealth health;  ///< its errors include that of asking for the GPU's handle
    std::vector<const XidEvent*> xids;
    bool is_switch = false;
    bool is_elsewhere = false;  ///< on this node, but not given to this container or job

    /// "GPU 3", or "the GPU at 0000:3b:00.0".
    [[nodiscard]] std::string name() const;
    [[nodiscard]] bool returned(int nvml_code) const;
    /// Whether it answered a query that has to reach the GPU itself.
    [[nodiscard]] bool answers() const;
};

/// What the rules about hardware read.
struct Hardware {
    const Machine* machine;
    const HealthPolicy* policy;
    std::vector<Card> cards;

    /// The cards that NVML gives the same name as this one, itself included.
    [[nodiscard]] std::vector<const Card*> peers_of(const Card& card) const;
    /// Whether the card's NVLinks lead to NVSwitches, so that all of them should be up.
    [[nodiscard]] bool is_on_switches(const Card& card) const;
    /// Whether this process may see only some of the node's GPUs.
    [[nodiscard]] bool is_confined() const;
};

Hardware survey_hardware(const Machine& machine, const HealthPolicy& policy);
std::vector<Unchecked> unchecked_hardware(const Machine& machine);
/// What the driver said that has no known meaning, or that leaves a GPU's health open. With any, it is not "healthy".
std::vector<Unchecked> unknown_health(const Hardware& hardware);

}  // namespace cuwhy
