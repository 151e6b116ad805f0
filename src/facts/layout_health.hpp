#pragma once

#include "facts/health.hpp"

/// The part of `layout.hpp` that is about the hardware.
namespace cuwhy {

void each_field(GpuHealth& gpu, auto& field) {
    field("index", gpu.index);
    field("errors", gpu.errors);
    field("recovery_action", gpu.recovery_action);
    field("ecc_enabled", gpu.ecc_enabled);
    field("uncorrected_errors", gpu.uncorrected_errors);
    field("retired_pages", gpu.retired_pages);
    field("retirement_pending", gpu.retirement_pending);
    field("remap_pending", gpu.remap_pending);
    field("remap_failed", gpu.remap_failed);
    field("clock_reasons", gpu.clock_reasons);
    field("power_limit_watts", gpu.power_limit_watts);
    field("link_width", gpu.link_width);
    field("widest_link", gpu.widest_link);
    field("busy_percent", gpu.busy_percent);
    field("replays", gpu.replays);
    field("nvlinks_up", gpu.nvlinks_up);
    field("offers_p2p", gpu.offers_p2p);
    field("nvlinks", gpu.nvlinks);
    field("unknown_values", gpu.unknown_values);
}

void each_field(XidEvent& xid, auto& field) {
    field("address", xid.address);
    field("number", xid.number);
    field("from_switch", xid.from_switch);
    field("count", xid.count);
    field("age_seconds", xid.age_seconds);
    field("pid", xid.pid);
    field("process", xid.process);
    field("detail", xid.detail);
}

void each_field(IommuFault& fault, auto& field) {
    field("address", fault.address);
    field("message", fault.message);
}

void each_field(FaultLog& log, auto& field) {
    field("xids", log.xids);
    field("iommu_faults", log.iommu_faults);
}

void each_field(PciPath& path, auto& field) {
    field("address", path.address);
    field("answers", path.answers);
    field("slot_width", path.slot_width);
    field("iommu_translates", path.iommu_translates);
    field("pcie_switch", path.pcie_switch);
    field("acs_ports", path.acs_ports);
}

void each_field(InfinibandPort& port, auto& field) {
    field("device", port.device);
    field("number", port.number);
    field("state", port.state);
}

void each_field(Network& network, auto& field) {
    field("infiniband", network.infiniband);
    field("has_verbs_devices", network.has_verbs_devices);
    field("has_verbs_library", network.has_verbs_library);
    field("interfaces", network.interfaces);
}

void each_field(Health& health, auto& field) {
    field("uptime_seconds", health.uptime_seconds);
    field("log", health.log);
    field("pci", health.pci);
    field("network", health.network);
}

}  // namespace cuwhy
