// The queries that `cuwhy test` makes of a GPU under load. Their settings are gpuN.active.KEY.
#include <array>
#include <cstdint>
#include <string>

#include "exported.hpp"
#include "machine.hpp"

extern "C" int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device);
extern "C" int nvmlDeviceGetUUID(const void* device, char* uuid, unsigned room);

namespace {

template <typename T>
int read_sensor(const void* device, const std::string& key, T usual, T* value) {
    const std::string own_key = "active." + key;
    std::array<char, 96> uuid{};
    nvmlDeviceGetUUID(device, uuid.data(), uuid.size());
    for (int index = 0; index < sim::number("gpus"); ++index) {
        const std::string prefix = "gpu" + std::to_string(index) + ".";
        if (sim::setting(prefix + "uuid") != uuid.data()) continue;
        const std::string name = prefix + own_key;
        *value = sim::setting(name).empty() ? usual : static_cast<T>(sim::number(name));
    }
    return 0;
}

}  // namespace

SIM_EXPORT int nvmlDeviceGetHandleByUUID(const char* uuid, void** device) {
    unsigned index = 0;
    for (const auto& gpu : sim::reachable_gpus()) {
        if (gpu.uuid == uuid) return nvmlDeviceGetHandleByIndex_v2(index, device);
        ++index;
    }
    return 6;
}

SIM_EXPORT int nvmlDeviceGetClockInfo(const void* device, int clock, unsigned* mhz) {
    return clock == 1 ? read_sensor(device, "sm_mhz", 1980U, mhz) : read_sensor(device, "memory_mhz", 2619U, mhz);
}

SIM_EXPORT int nvmlDeviceGetTemperature(const void* device, int /*sensor*/, unsigned* celsius) {
    return read_sensor(device, "celsius", 55U, celsius);
}

SIM_EXPORT int nvmlDeviceGetPowerUsage(const void* device, unsigned* milliwatts) {
    return read_sensor(device, "milliwatts", 290'000U, milliwatts);
}

SIM_EXPORT int nvmlDeviceGetPowerManagementDefaultLimit(const void* /*device*/, unsigned* milliwatts) {
    *milliwatts = 700'000;
    return 0;
}

/// The first reading of corrected errors in a process is 5, and later ones are `corrected` more.
SIM_EXPORT int nvmlDeviceGetTotalEccErrors(const void* device, int kind, int /*since*/, std::uint64_t* count) {
    static bool has_been_read = false;
    *count = 0;
    if (kind != 0) return 0;
    if (has_been_read) read_sensor<std::uint64_t>(device, "corrected", 0, count);
    has_been_read = true;
    *count += 5;
    return 0;
}

SIM_EXPORT int nvmlDeviceGetCurrPcieLinkGeneration(const void* device, unsigned* generation) {
    return read_sensor(device, "generation", 5U, generation);
}

SIM_EXPORT int nvmlDeviceGetMaxPcieLinkGeneration(const void* device, unsigned* generation) {
    return read_sensor(device, "best_generation", 5U, generation);
}
