#include "base/format.hpp"
#include "collect/probes/bodies.hpp"
#include "nvidia/nvml_abi.hpp"

namespace cuwhy {
namespace {

namespace nvml = nvidia::nvml;
using Nvml = VendorLibrary<NvmlReport>;

std::string read_text(Nvml& library, nvidia::Symbol<int(nvml::Device, char*, unsigned)> symbol, nvml::Device device) {
    TextBuffer buffer;
    return library.call(symbol, device, buffer.data(), TextBuffer::size) == nvml::success ? buffer.text() : "";
}

std::string read_pci_address(Nvml& library, nvml::Device device) {
    nvml::PciInfo pci{};
    if (library.call(nvml::pci_info, device, &pci) != nvml::success &&
        library.call(nvml::pci_info_old, device, &pci) != nvml::success) {
        return "";
    }
    return formatted("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device);
}

std::optional<GpuMemory> read_memory(Nvml& library, nvml::Device device) {
    nvml::MemoryV2 memory;
    if (library.call(nvml::memory_info, device, &memory) == nvml::success) {
        return GpuMemory{memory.total, memory.free, memory.reserved};
    }
    nvml::Memory old{};
    if (library.call(nvml::memory_info_old, device, &old) != nvml::success) return std::nullopt;
    return GpuMemory{old.total, old.free, std::nullopt};
}

std::optional<std::vector<MigInstance>> read_mig_instances(Nvml& library, nvml::Device device) {
    unsigned most = 0;
    if (library.call(nvml::most_mig_devices, device, &most) != nvml::success) return std::nullopt;
    std::vector<MigInstance> instances;
    for (unsigned index = 0; index < most; ++index) {
        nvml::Device instance = nullptr;
        const int code = library.call(nvml::mig_device_by_index, device, index, &instance);
        if (code == nvml::not_found || code == nvml::no_permission) continue;
        if (code != nvml::success) return std::nullopt;
        instances.push_back({read_text(library, nvml::device_uuid, instance),
                             read_text(library, nvml::device_name, instance), read_memory(library, instance)});
    }
    return instances;
}

NvmlGpu read_gpu(Nvml& library, unsigned index) {
    NvmlGpu gpu;
    gpu.index = index;
    nvml::Device device = nullptr;
    gpu.error = library.call(nvml::device_by_index, index, &device);
    if (gpu.error != nvml::success) return gpu;

    gpu.name = read_text(library, nvml::device_name, device);
    gpu.uuid = read_text(library, nvml::device_uuid, device);
    gpu.pci_address = read_pci_address(library, device);
    gpu.memory = read_memory(library, device);
    if (unsigned minor = 0; library.call(nvml::minor_number, device, &minor) == nvml::success) gpu.minor = minor;
    if (int mode = 0; library.call(nvml::compute_mode, device, &mode) == nvml::success) {
        gpu.compute_mode = compute_mode_of(mode);
    }
    unsigned current = 0;
    unsigned pending = 0;
    gpu.mig_enabled = library.call(nvml::mig_mode, device, &current, &pending) == nvml::success && current != 0;
    if (gpu.mig_enabled) gpu.mig_instances = read_mig_instances(library, device);
    nvml::FabricInfo fabric{};
    gpu.fabric_pending = library.call(nvml::fabric_info, device, &fabric) == nvml::success &&
                         (fabric.state == nvml::fabric_not_started || fabric.state == nvml::fabric_in_progress);
    return gpu;
}

}  // namespace

void probe_nvml(Reporter<NvmlReport>& reporter, const std::string& library_name) {
    NvmlReport& report = reporter.report();
    Nvml library(reporter, library_name, report.library, nvml::function_not_found);
    if (!library || !library.attempt(report.failure, nvml::init)) return;
    TextBuffer version;
    library.call(nvml::driver_version, version.data(), TextBuffer::size);
    report.driver_version = version.text();
    unsigned count = 0;
    if (!library.attempt(report.failure, nvml::device_count, &count)) return;
    for (unsigned index = 0; index < count; ++index) report.gpus.push_back(read_gpu(library, index));
    report.complete = true;
}

}  // namespace cuwhy
