#include "base/format.hpp"
#include "base/ranges.hpp"
#include "nvidia/nvml_abi.hpp"
#include "read/probes/bodies.hpp"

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

/// Adds one of NVML's lists to `all`, and returns the call's result.
template <typename Record>
int add_processes(Nvml& library, nvml::ProcessList<Record> symbol, nvml::Device device, const ListedProcess& kind,
                  std::vector<ListedProcess>& all) {
    constexpr int attempts = 4;
    std::vector<Record> records;
    unsigned count = 32;
    int code = nvml::insufficient_size;
    for (int attempt = 0; attempt < attempts && code == nvml::insufficient_size; ++attempt) {
        count *= 2;  // the list can grow between calls
        records.resize(count);
        code = library.call(symbol, device, &count, records.data());
    }
    records.resize(code == nvml::success ? std::min<std::size_t>(count, records.size()) : 0);
    for (const Record& record : records) {
        ListedProcess listed = kind;
        listed.pid = static_cast<int>(record.pid);
        if (record.bytes != ~std::uint64_t{0}) listed.bytes = record.bytes;
        // One that both computes and draws is in two lists, each time with all of its memory.
        const auto is_same = [&](const ListedProcess& other) {
            return other.pid == listed.pid && other.instance == listed.instance;
        };
        if (find_first(all, is_same) == nullptr) all.push_back(listed);
    }
    return code;
}

/// Whether both the compute and the graphics list could be had.
bool read_processes(Nvml& library, nvml::Device device, const std::string& instance, std::vector<ListedProcess>& all) {
    const auto add = [&](auto symbol, auto old_symbol, bool graphics) {
        const ListedProcess kind{0, std::nullopt, graphics, instance};
        const int code = add_processes(library, symbol, device, kind, all);
        return code == nvml::function_not_found ? add_processes(library, old_symbol, device, kind, all) : code;
    };
    const int graphics = add(nvml::graphics_processes, nvml::graphics_processes_old, true);
    const int compute = add(nvml::compute_processes, nvml::compute_processes_old, false);
    add_processes(library, nvml::mps_processes, device, {0, std::nullopt, false, instance}, all);
    return compute == nvml::success && (graphics == nvml::success || graphics == nvml::not_supported);
}

bool memory_is_hosts(Nvml& library, nvml::Device device, NvmlGpu& gpu) {
    const std::string& name = gpu.name;
    int mode = 0;
    library.call(nvml::virtualization_mode, device, &mode);
    if (!note_if_unknown(nvml::Enum::virtualization, static_cast<unsigned>(mode), gpu.unknown_values)) return true;
    const bool is_grace =
        contains(name, "GH200") || contains(name, "GB200") || contains(name, "GB300") || contains(name, "GB10");
    return is_grace || mode == nvml::virtual_gpu_guest || mode == nvml::virtual_gpu_host;
}

/// Through the instances' own handles, since the parent's need privileges.
void read_mig_instances(Nvml& library, nvml::Device device, NvmlGpu& gpu) {
    unsigned most = 0;
    if (library.call(nvml::most_mig_devices, device, &most) != nvml::success) return;
    std::vector<MigInstance> instances;
    std::vector<ListedProcess> processes;
    bool all_listed = true;
    for (unsigned index = 0; index < most; ++index) {
        nvml::Device instance = nullptr;
        const int code = library.call(nvml::mig_device_by_index, device, index, &instance);
        if (code == nvml::not_found || code == nvml::no_permission) continue;
        if (code != nvml::success) return;
        instances.push_back({read_text(library, nvml::device_uuid, instance),
                             read_text(library, nvml::device_name, instance), read_memory(library, instance)});
        all_listed = read_processes(library, instance, instances.back().uuid, processes) && all_listed;
    }
    gpu.mig_instances = instances;
    if (all_listed) gpu.processes = processes;
}

void read_fabric(Nvml& library, nvml::Device device, NvmlGpu& gpu) {
    nvml::FabricHealth fabric;
    int code = library.call(nvml::fabric_health, device, &fabric);
    if (code == nvml::success) gpu.fabric_health_summary = fabric.summary;
    if (code != nvml::success) {
        fabric = {.version = nvml::FabricHealth::version_2};
        code = library.call(nvml::fabric_health, device, &fabric);
    }
    if (code == nvml::success) gpu.fabric_health_mask = fabric.mask;
    if (code != nvml::success && library.call(nvml::fabric_info, device, &fabric.info) != nvml::success) return;
    const unsigned state = fabric.info.state;
    note_if_unknown(nvml::Enum::fabric, state, gpu.unknown_values);
    gpu.fabric_pending = state == nvml::fabric_not_started || state == nvml::fabric_in_progress;
    if (state == nvml::fabric_completed) gpu.fabric_status = fabric.info.status;
}

NvmlGpu read_gpu(Nvml& library, unsigned index) {
    NvmlGpu gpu;
    gpu.index = index;
    nvml::Device device = nullptr;
    gpu.error = library.call(nvml::device_by_index, index, &device);
    if (gpu.error != nvml::success) return gpu;
    if (int major = 0, minor = 0; library.call(nvml::compute_capability, device, &major, &minor) == nvml::success)
        gpu.capability = (10 * major) + minor;

    gpu.name = read_text(library, nvml::device_name, device);
    gpu.uuid = read_text(library, nvml::device_uuid, device);
    gpu.pci_address = read_pci_address(library, device);
    gpu.memory = read_memory(library, device);
    if (unsigned minor = 0; library.call(nvml::minor_number, device, &minor) == nvml::success) gpu.minor = minor;
    if (int mode = 0; library.call(nvml::compute_mode, device, &mode) == nvml::success) {
        gpu.compute_mode = compute_mode_of(mode);
        note_if_unknown(nvml::Enum::compute, static_cast<unsigned>(mode), gpu.unknown_values);
    }
    unsigned current = 0;
    unsigned pending = 0;
    gpu.mig_enabled = library.call(nvml::mig_mode, device, &current, &pending) == nvml::success && current != 0;
    if (gpu.mig_enabled) {
        read_mig_instances(library, device, gpu);
    } else if (std::vector<ListedProcess> processes; read_processes(library, device, "", processes)) {
        gpu.processes = processes;
    }
    gpu.memory_is_hosts = memory_is_hosts(library, device, gpu);
    read_fabric(library, device, gpu);
    return gpu;
}

}  // namespace

bool note_if_unknown(nvml::Enum which, std::uint64_t value, std::optional<Strings>& unknown) {
    if (nvml::is_known(which, value)) return true;
    const std::string text = formatted("{} {}", nvml::name_of(which), value);
    if (!unknown) unknown.emplace();
    if (!holds(*unknown, text)) unknown->push_back(text);
    return false;
}

void probe_nvml(Reporter<NvmlReport>& reporter, const std::string& library_name, HealthDepth depth) {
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
    if (depth != HealthDepth::none) ask_health(library, report, depth);
}

}  // namespace cuwhy
