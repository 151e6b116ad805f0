// A stand-in for libcuda.so.1. This part starts it and lists the devices.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <mutex>
#include <optional>
#include <sstream>
#include <utility>

#include "active.hpp"
#include "contexts.hpp"
#include "exported.hpp"
#include "machine.hpp"

namespace {

struct Device {
    sim::Gpu gpu;
    std::string uuid;
};

struct State {
    std::vector<Device> devices;
    pid_t started_in = 0;
};

State& state() {
    static State one;
    return one;
}

const Device& device_at(int ordinal) {
    return state().devices.at(static_cast<std::size_t>(ordinal));
}

std::vector<Device> usable_devices() {
    std::vector<Device> devices;
    for (const auto& gpu : sim::reachable_gpus()) {
        if (!gpu.mig) devices.push_back({gpu, gpu.uuid});
        for (const auto& instance : gpu.instances) devices.push_back({gpu, instance});
    }
    if (sim::number("fastest_last") != 0) std::ranges::reverse(devices);
    return devices;
}

std::optional<Device> named_device(const std::vector<Device>& devices, const std::string& entry, bool by_uuid) {
    if (by_uuid) {
        const auto found = std::ranges::find_if(
            devices, [&](const Device& device) { return entry.size() > 4 && device.uuid.starts_with(entry); });
        return found == devices.end() ? std::nullopt : std::optional(*found);
    }
    int index = -1;
    if (!(std::istringstream(entry) >> index) || index < 0 || std::cmp_greater_equal(index, devices.size()))
        return std::nullopt;
    return devices[static_cast<std::size_t>(index)];
}

int choose_devices() {
    const auto usable = usable_devices();
    auto& chosen = state().devices;
    const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
    chosen = list == nullptr ? usable : std::vector<Device>{};
    std::istringstream entries(list == nullptr ? "" : list);
    const bool by_uuid = entries.str().starts_with("GPU-") || entries.str().starts_with("MIG-");
    for (std::string entry; std::getline(entries, entry, ',');) {
        const auto device = named_device(usable, entry, by_uuid);
        if (!device) break;
        if (std::ranges::any_of(chosen, [&](const Device& earlier) { return earlier.uuid == device->uuid; }))
            return 101;
        chosen.push_back(*device);
    }
    return chosen.empty() ? 100 : 0;
}

int check_release() {
    const std::string own = sim::own_release();
    const std::string module = sim::setting("module");
    if (own == module || sim::number("without_nodes") != 0) return 0;
#ifndef SIM_OLD
    if (own > module && own.substr(0, 3) != module.substr(0, 3) &&
        std::string("535 550 560 565 570").find(module.substr(0, 3)) != std::string::npos) {
        return sim::setting("gpu0.name").find("GeForce") == std::string::npos ? 0 : 804;
    }
#endif
    return 803;
}

/// Two copies in one process meet through the environment, which is all that they share.
bool another_copy_started() {
    const std::string pid = std::to_string(getpid());
    const char* started_in = std::getenv("SIM_DRIVER_STARTED_IN");
    if (started_in != nullptr && pid == started_in) return true;
    setenv("SIM_DRIVER_STARTED_IN", pid.c_str(), 1);
    return false;
}

}  // namespace

#ifndef SIM_OLD
asm(R"(.pushsection .note.cuda.fwd_compatibility, "a", @note
    .balign 4
    .long 19, 2f - 1f, 0
    .asciz "NVIDIA Corporation"
    .balign 4
1:  .asciz "{\"format\":1,\"CUDA version\":\"12.9\",\"driver\":[535,550,560,565,570,575],\"device\":[1,2]}"
2:  .balign 4
    .popsection)");
#endif

SIM_EXPORT int cuInit(unsigned /*flags*/) {
    if (const int code = sim::fault("cuInit")) return code;
    static std::mutex starting;
    const std::lock_guard lock(starting);
    if (state().started_in != 0) return sim::has_started() ? 0 : 3;
    if (sim::setting("module").empty() || sim::try_node("/dev/nvidiactl") != 0) return 100;
    if (const int code = check_release()) return code;
    if (const int code = choose_devices()) return code;
    if (sim::number("uvm_broken") != 0 || sim::try_node("/dev/nvidia-uvm") != 0) return 999;
    if (sim::number("fabric_state") == 2) return 802;
    if (sim::number("copies_coexist") == 0 && another_copy_started()) return 304;
    for (const auto& device : state().devices) sim::attach(device.gpu);
    state().started_in = getpid();
    return 0;
}

SIM_EXPORT int cuDriverGetVersion(int* version) {
    const std::map<std::string, int> by_branch{{"384", 9000}, {"470", 11040}, {"535", 12020}, {"575", 12090}};
    const auto found = by_branch.find(sim::own_release().substr(0, 3));
    *version = found == by_branch.end() ? 13000 : found->second;
    return 0;
}

SIM_EXPORT int cuDeviceGetCount(int* count) {
    *count = static_cast<int>(state().devices.size());
    return 0;
}

SIM_EXPORT int cuDeviceGet(int* device, int ordinal) {
    *device = ordinal;
    return std::cmp_less(ordinal, state().devices.size()) ? 0 : 101;
}

SIM_EXPORT int cuDeviceGetName(char* name, int room, int device) {
    sim::copy_text(name, static_cast<std::size_t>(room), device_at(device).gpu.name);
    return 0;
}

SIM_EXPORT int cuDeviceGetPCIBusId(char* address, int room, int device) {
    std::snprintf(address, static_cast<std::size_t>(room), "0000:%02X:00.0",
                  static_cast<unsigned>(device_at(device).gpu.bus));
    return 0;
}

SIM_EXPORT int cuDeviceTotalMem_v2(std::size_t* bytes, int device) {
    *bytes = device_at(device).gpu.total;
    return 0;
}

SIM_EXPORT int cuDeviceGetAttribute(int* value, int attribute, int device) {
    const std::map<int, int> values{
        {20, device_at(device).gpu.compute_mode}, {75, sim::capability() / 10}, {76, sim::capability() % 10}};
    *value = values.contains(attribute) ? values.at(attribute) : sim::design_attribute(attribute);
    return 0;
}

int sim::open_device(int device, int* gpu_index) {
    constexpr std::uint64_t context_bytes = std::uint64_t{520} << 20U;
    const sim::Gpu& gpu = device_at(device).gpu;
    if (const int code = sim::fault("cuDevicePrimaryCtxRetain", gpu.index)) return code;
    if (gpu.compute_mode == 2 || (gpu.compute_mode == 3 && sim::used_bytes(gpu, gpu.uuid) > 0)) return 46;
    sim::open_context(gpu, device_at(device).uuid, context_bytes);
    *gpu_index = gpu.index;
    return 0;
}

bool sim::has_started() {
    return state().started_in == getpid();
}

SIM_EXPORT int cuDeviceGetUuid(unsigned char* uuid, int device) {
    std::string digits = device_at(device).uuid.substr(4);
    std::erase(digits, '-');
    for (std::size_t at = 0; at < 16; ++at)
        uuid[at] = static_cast<unsigned char>(std::stoi(digits.substr(2 * at, 2), nullptr, 16));
    return 0;
}

#ifndef SIM_OLD
SIM_EXPORT int cuDeviceGetUuid_v2(unsigned char* uuid, int device) {
    return cuDeviceGetUuid(uuid, device);
}
#endif
