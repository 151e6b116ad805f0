// A stand-in for libnvidia-ml.so.1. Built with SIM_OLD, it has only the symbols of driver 384.
#include <fcntl.h>

#include <cerrno>
#include <deque>
#include <fstream>
#include <map>
#include <utility>

#include "exported.hpp"
#include "machine.hpp"
#include "nvidia/nvml_health_abi.hpp"

namespace nvml = cuwhy::nvidia::nvml;

namespace {

struct Handle {
    sim::Gpu gpu;
    std::string uuid;
};

Handle* new_handle(const sim::Gpu& gpu, const std::string& uuid) {
    static std::deque<Handle> handles;
    return &handles.emplace_back(Handle{gpu, uuid});
}

/// Like the real one, it keeps nodes open that it does not map.
void hold_node(const std::string& path) {
    open(path.c_str(), O_RDWR | O_CLOEXEC);
}

/// Like the real one, it lists a context under its creator, dead or alive, if that is of the caller's PID namespace.
template <typename Record>
int list_processes(const Handle& device, unsigned* count, Record* records) {
    auto contexts = sim::live_contexts(device.gpu);
    std::erase_if(contexts, [&](const sim::Context& context) {
        return context.uuid != device.uuid || (!context.same_pid_namespace && sim::number("lists_host_pids") == 0);
    });
    const unsigned room = std::exchange(*count, static_cast<unsigned>(contexts.size()));
    if (contexts.size() > room) return 7;
    for (const auto& context : contexts) {
        *records = {};
        records->pid = static_cast<unsigned>(context.pid);
        records++->bytes = context.bytes;
    }
    return 0;
}

/// A value that the description lacks is not supported.
template <typename T>
int read_health(const Handle& device, const std::string& key, T* value) {
    if (const int code = sim::fault(key, device.gpu.index)) return code;
    const std::string name = "gpu" + std::to_string(device.gpu.index) + ".health." + key;
    *value = static_cast<T>(sim::number(name));
    return sim::setting(name).empty() ? 3 : 0;
}

[[maybe_unused]] void read_field(const Handle& device, nvml::FieldValue& field) {
    static const std::map<unsigned, std::string> keys{{1, "ecc"},
                                                      {4, "uncorrected"},
                                                      {5, "lifetime_corrected"},
                                                      {6, "lifetime_uncorrected"},
                                                      {29, "retired_single"},
                                                      {30, "retired_double"},
                                                      {31, "retirement_pending"},
                                                      {91, "nvlinks"},
                                                      {94, "replays"},
                                                      {144, "remap_pending"},
                                                      {145, "remap_failed"},
                                                      {165, "nvlinks_up"},
                                                      {230, "recovery"}};
    field.status = keys.contains(field.id) ? read_health(device, keys.at(field.id), &field.bits) : 2;
    if (field.id == 165) {
        std::uint64_t other_state = 0;
        read_health(device, "other_links_state", &other_state);
        field.bits = field.scope < field.bits ? 1 : other_state;
    }
    // The real one fills only as much of the union as the type needs.
    field.type = field.id == 4 ? 3 : 1;
    if (field.type == 1) field.bits |= std::uint64_t{0xdead} << 32U;
}

}  // namespace

SIM_EXPORT int nvmlInit_v2() {
    if (const int code = sim::fault("nvmlInit")) return code;
    const int error = sim::try_node("/dev/nvidiactl");
    if (error == EACCES) return 4;
    if (error == EPERM) return 999;
    if (error != 0 || sim::setting("module").empty()) return 9;
    std::ofstream("/sim/state/looks", std::ios::app).put('x');
    hold_node("/dev/nvidiactl");
    hold_node("/dev/nvidia-uvm");
    return sim::own_release() == sim::setting("module") ? 0 : 18;
}

SIM_EXPORT int nvmlSystemGetDriverVersion(char* version, unsigned room) {
    sim::copy_text(version, room, sim::setting("module"));
    return 0;
}

SIM_EXPORT int nvmlDeviceGetCount_v2(unsigned* count) {
    *count = static_cast<unsigned>(sim::reachable_gpus().size() - static_cast<std::size_t>(sim::number("unlisted")));
    return 0;
}

SIM_EXPORT int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle** device) {
    const sim::Gpu gpu = sim::reachable_gpus().at(index);
    if (const int code = sim::fault("nvmlDeviceGetHandleByIndex", gpu.index)) return code;
    hold_node("/dev/nvidia" + std::to_string(gpu.minor));
    *device = new_handle(gpu, gpu.uuid);
    return 0;
}

SIM_EXPORT int nvmlDeviceGetName(const Handle* device, char* name, unsigned room) {
    sim::copy_text(name, room, device->gpu.name + (device->uuid == device->gpu.uuid ? "" : " MIG 1g.10gb"));
    return 0;
}

SIM_EXPORT int nvmlDeviceGetUUID(const Handle* device, char* uuid, unsigned room) {
    sim::copy_text(uuid, room, device->uuid);
    return 0;
}

SIM_EXPORT int nvmlDeviceGetPciInfo_v2(const Handle* device, nvml::PciInfo* pci) {
    *pci = {};
    pci->bus = static_cast<unsigned>(device->gpu.bus);
    return 0;
}

SIM_EXPORT int nvmlDeviceGetCudaComputeCapability(const Handle* /*device*/, int* major, int* minor) {
    *major = 9;
    *minor = 0;
    return 0;
}

SIM_EXPORT int nvmlDeviceGetMinorNumber(const Handle* device, unsigned* minor) {
    *minor = static_cast<unsigned>(device->gpu.minor);
    return sim::number("without_nodes") != 0 ? 3 : 0;
}

SIM_EXPORT int nvmlDeviceGetMemoryInfo(const Handle* device, nvml::Memory* memory) {
    const std::uint64_t used = device->gpu.reserved + sim::used_bytes(device->gpu, device->uuid);
    *memory = {device->gpu.total, device->gpu.total - used, used};
    return 0;
}

SIM_EXPORT int nvmlDeviceGetComputeMode(const Handle* device, int* mode) {
    *mode = device->gpu.compute_mode;
    return 0;
}

SIM_EXPORT int nvmlDeviceGetComputeRunningProcesses(const Handle* device, unsigned* count,
                                                    nvml::OldProcessInfo* records) {
    return list_processes(*device, count, records);
}

SIM_EXPORT int nvmlDeviceGetGraphicsRunningProcesses(const Handle* /*device*/, unsigned* count, void* /*records*/) {
    *count = 0;
    return 0;
}

SIM_EXPORT int nvmlDeviceGetCurrentClocksThrottleReasons(const Handle* device, std::uint64_t* reasons) {
    static std::map<int, int> samples;
    if (samples[device->gpu.index]++ > 0 && read_health(*device, "later_clocks", reasons) == 0) return 0;
    return read_health(*device, "clocks", reasons);
}

SIM_EXPORT int nvmlDeviceGetEnforcedPowerLimit(const Handle* device, unsigned* milliwatts) {
    return read_health(*device, "milliwatts", milliwatts);
}

SIM_EXPORT int nvmlDeviceGetCurrPcieLinkWidth(const Handle* device, unsigned* width) {
    return read_health(*device, "width", width);
}

SIM_EXPORT int nvmlDeviceGetMaxPcieLinkWidth(const Handle* device, unsigned* width) {
    return read_health(*device, "widest", width);
}

SIM_EXPORT int nvmlDeviceGetUtilizationRates(const Handle* device, nvml::Utilization* use) {
    return read_health(*device, "busy", &use->gpu);
}

SIM_EXPORT int nvmlDeviceGetP2PStatus(const Handle* device, const Handle* /*peer*/, int /*kind*/, int* status) {
    return read_health(*device, "p2p_status", status);
}

SIM_EXPORT int nvmlDeviceValidateInforom(const Handle* device) {
    return sim::fault("inforom", device->gpu.index);
}

#ifndef SIM_OLD
SIM_EXPORT int nvmlDeviceGetCurrentClocksEventReasons(const Handle* device, std::uint64_t* reasons) {
    return nvmlDeviceGetCurrentClocksThrottleReasons(device, reasons);
}

SIM_EXPORT int nvmlDeviceGetFieldValues(const Handle* device, int count, nvml::FieldValue* fields) {
    for (int at = 0; at < count; ++at) read_field(*device, fields[at]);
    return 0;
}

SIM_EXPORT int nvmlDeviceGetComputeRunningProcesses_v2(const Handle* device, unsigned* count,
                                                       nvml::ProcessInfo* records) {
    return list_processes(*device, count, records);
}

SIM_EXPORT int nvmlDeviceGetPciInfo_v3(const Handle* device, nvml::PciInfo* pci) {
    return nvmlDeviceGetPciInfo_v2(device, pci);
}

SIM_EXPORT int nvmlDeviceGetMemoryInfo_v2(const Handle* device, nvml::MemoryV2* memory) {
    if (memory->version != 0x02000028) return 25;
    memory->total = device->gpu.total;
    memory->reserved = device->gpu.reserved;
    memory->used = sim::used_bytes(device->gpu, device->uuid);
    memory->free = memory->total - memory->reserved - memory->used;
    return 0;
}

SIM_EXPORT int nvmlDeviceGetMigMode(const Handle* device, unsigned* current, unsigned* pending) {
    *current = *pending = device->gpu.mig ? 1 : 0;
    return 0;
}

SIM_EXPORT int nvmlDeviceGetMaxMigDeviceCount(const Handle* /*device*/, unsigned* count) {
    *count = 7;
    return 0;
}

SIM_EXPORT int nvmlDeviceGetMigDeviceHandleByIndex(const Handle* device, unsigned index, Handle** instance) {
    if (index >= device->gpu.instances.size()) return 6;
    *instance = new_handle(device->gpu, device->gpu.instances[index]);
    return 0;
}

SIM_EXPORT int nvmlDeviceGetGpuFabricInfo(const Handle* /*device*/, nvml::FabricInfo* fabric) {
    fabric->state = static_cast<unsigned char>(sim::number("fabric_state"));
    fabric->status = static_cast<int>(sim::number("fabric_status"));
    return 0;
}

SIM_EXPORT int nvmlDeviceGetGpuFabricInfoV(const Handle* device, nvml::FabricHealth* fabric) {
    const bool has_summary = fabric->version == 0x03000028;
    if (!has_summary && fabric->version != 0x02000024) return 25;
    if (has_summary && read_health(*device, "fabric_summary", &fabric->summary) != 0) return 25;
    if (read_health(*device, "fabric_mask", &fabric->mask) != 0) return 13;
    return nvmlDeviceGetGpuFabricInfo(device, &fabric->info);
}
#endif
