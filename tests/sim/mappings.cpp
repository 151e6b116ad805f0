// Virtual memory that the program maps itself, and the core dump that a fault in it can cause.
#include <sys/mman.h>

#include <fstream>
#include <map>
#include <thread>

#include "contexts.hpp"
#include "exported.hpp"
#include "machine.hpp"
#include "nvidia/cuda_tracing_abi.hpp"

using namespace sim;

namespace {

namespace api = cuwhy::nvidia::cu::tracing;

struct Physical {
    std::int64_t bytes_on_gpu = 0;
    int holds = 1;
};

struct Mapping {
    std::size_t bytes = 0;
    Physical* memory = nullptr;
    int access = 0;
};

struct Mappings {
    std::mutex mutex;
    std::map<const char*, Mapping> by_start;
    std::string dump_file;
    bool dumps = false;
};

Mappings& mappings() {
    static auto& one = *new Mappings;
    return one;
}

void let_go(Physical* physical) {
    if (--physical->holds == 0) take_memory(-physical->bytes_on_gpu);
}

}  // namespace

bool sim::can_reach(const void* address, bool writes) {
    const std::lock_guard lock(mappings().mutex);
    const auto* byte = static_cast<const char*>(address);
    const auto next = mappings().by_start.upper_bound(byte);
    if (is_device_memory(address) || next == mappings().by_start.begin()) return is_device_memory(address);
    const auto& [start, mapping] = *std::prev(next);
    return byte < start + mapping.bytes && mapping.access >= (writes ? api::access_read_write : api::access_read);
}

/// The dump is the file that SIM_CORE_DUMP names. As on a real GPU, the work after it goes on for a moment.
void sim::raise_fault(GpuContext& context) {
    const char* dump = std::getenv("SIM_CORE_DUMP");
    if (!mappings().dumps || dump == nullptr) return context.sticky_error.store(700);
    std::ofstream pipe(mappings().dump_file);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    pipe << std::ifstream(dump).rdbuf();
    std::thread([&context] {
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
        context.sticky_error = 700;
    }).detach();
}

SIM_EXPORT int cuCoredumpSetAttributeGlobal(int setting, const char* value, std::size_t* /*size*/) {
    if (setting == api::core_dump_file) mappings().dump_file = value;
    if (setting == api::core_dump_on_exception) mappings().dumps = *value != 0;
    return 0;
}

SIM_EXPORT int cuMemAddressReserve(char** start, std::size_t bytes, std::size_t alignment) {
    void* range = mmap(nullptr, bytes + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    std::size_t room = bytes + alignment;
    if (range == MAP_FAILED) return 2;
    *start = static_cast<char*>(std::align(alignment, bytes, range, room));
    return 0;
}

SIM_EXPORT int cuMemAddressFree(char* start, std::size_t bytes) {
    return munmap(start, bytes);
}

SIM_EXPORT int cuMemCreate(Physical** physical, std::int64_t bytes, const api::AllocationProperties* properties) {
    const std::int64_t on_gpu = properties->location.type == api::location_device ? bytes : 0;
    if (!take_memory(on_gpu)) return 2;
    *physical = new Physical{on_gpu};
    return 0;
}

SIM_EXPORT int cuMemRelease(Physical* physical) {
    const std::lock_guard lock(mappings().mutex);
    let_go(physical);
    return 0;
}

SIM_EXPORT int cuMemMap(char* start, std::size_t bytes, std::size_t /*offset*/, Physical* physical) {
    const std::lock_guard lock(mappings().mutex);
    if (physical == nullptr || !mappings().by_start.try_emplace(start, Mapping{bytes, physical}).second) return 1;
    ++physical->holds;
    note_mapping(start, bytes);
    return mprotect(start, bytes, PROT_READ | PROT_WRITE);
}

SIM_EXPORT int cuMemSetAccess(char* start, std::size_t /*bytes*/, const api::AccessRights* rights) {
    const std::lock_guard lock(mappings().mutex);
    mappings().by_start.at(start).access = rights->flags;
    return 0;
}

SIM_EXPORT int cuMemUnmap(char* start, std::size_t bytes) {
    const std::lock_guard lock(mappings().mutex);
    let_go(mappings().by_start.extract(start).mapped().memory);
    note_mapping(start, 0);
    return madvise(start, bytes, MADV_DONTNEED) + mprotect(start, bytes, PROT_NONE);
}

SIM_EXPORT int cuFuncGetName(const char** name, const Function* function) {
    *name = function->name.c_str();
    return 0;
}

/// For the kernels of tests/programs/driver.py: an address and three numbers.
SIM_EXPORT int cuFuncGetParamInfo(const Function* function, std::size_t index, std::size_t* offset,
                                  std::size_t* bytes) {
    *offset = index == 0 ? 0 : 4 + (4 * index);
    *bytes = index == 0 ? 8 : 4;
    return function->name.starts_with("_Z") && index < 4 && fault("cuFuncGetParamInfo") == 0 ? 0 : 1;
}
