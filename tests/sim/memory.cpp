// Device memory is one sparse file, mapped whole, so that small overruns go unnoticed and other processes can map it.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <utility>

#include "active.hpp"
#include "base/descriptor.hpp"
#include "contexts.hpp"
#include "exported.hpp"
#include "machine.hpp"

using namespace sim;

namespace {

struct Allocation {
    std::size_t bytes;
    const GpuContext* context;
};

struct IpcHandle {
    std::int64_t pid;
    std::int64_t descriptor;
    std::size_t offset;
    std::size_t bytes;
    std::array<char, 32> unused;
};

/// memfd_create, which the release's glibc lacks.
int memory_file() {
    constexpr unsigned close_on_exec = 1;
    return static_cast<int>(syscall(__NR_memfd_create, "gpu", close_on_exec));
}

struct Memory {
    std::size_t total = static_cast<std::size_t>(number("gpu0.total_mib")) << 20U;

    int file = memory_file();
    char* start = ftruncate(file, static_cast<off_t>(total)) == 0 ? map(file) : nullptr;
    std::recursive_mutex mutex;
    std::map<char*, Allocation> allocations;
    std::size_t mapped = 0;

    [[nodiscard]] char* map(int descriptor) const {
        return static_cast<char*>(mmap(nullptr, total, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0));
    }

    /// A process that takes most of the GPU notes that as the size of a file, for its children to see.
    [[nodiscard]] static std::string ledger_of(pid_t pid) { return folder() + "/state/memory-" + std::to_string(pid); }

    void note_in_ledger(std::size_t bytes) const {
        if (bytes <= total / 2) return;
        std::ofstream(ledger_of(getpid())).close();
        std::filesystem::resize_file(ledger_of(getpid()), bytes);
    }

    [[nodiscard]] std::size_t usable() const {
        std::error_code none;
        const auto parents = std::filesystem::file_size(ledger_of(getppid()), none);
        return total - mapped - (none ? 0 : parents);
    }

    [[nodiscard]] std::size_t left() const {
        std::size_t bytes = usable();
        for (const auto& [address, allocation] : allocations) bytes -= is_device_memory(address) ? allocation.bytes : 0;
        return bytes;
    }

    /// The allocation that holds all of these bytes, or the end.
    auto find(const void* address, std::size_t bytes = 1) {
        const std::lock_guard lock(mutex);
        auto* byte = const_cast<char*>(static_cast<const char*>(address));
        auto found = allocations.upper_bound(byte);
        if (found == allocations.begin()) return allocations.end();
        --found;
        return byte + bytes <= found->first + found->second.bytes ? found : allocations.end();
    }
};

Memory& memory() {
    static auto& one = *new Memory;
    return one;
}

int allocate(char** address, std::size_t bytes, const GpuContext* context) {
    if (const int code = trouble()) return code;
    if (bytes == 0) return 1;
    const std::lock_guard lock(memory().mutex);
    char* gap = memory().start;
    for (const auto& [start, allocation] : memory().allocations) {
        if (!is_device_memory(start)) continue;
        if (gap + bytes <= start) break;
        gap = start + ((allocation.bytes + 511) / 512 * 512);
    }
    if (bytes > memory().left() || bytes > memory().total - static_cast<std::size_t>(gap - memory().start)) return 2;
    memory().allocations[*address = gap] = {bytes, context};
    memory().note_in_ledger(bytes);
    return 0;
}

int release(char* address) {
    const std::lock_guard lock(memory().mutex);
    return memory().allocations.erase(address) == 1 ? 0 : 1;
}

int enqueue(const void* device, std::size_t bytes, Stream* stream, Task task) {
    if (const int code = trouble()) return code;
    if (memory().find(device, bytes) == memory().allocations.end()) return 1;
    stream_of(stream)->push(std::move(task));
    return 0;
}

int and_wait(int code) {
    if (code == 0) stream_of(nullptr)->drain();
    return code != 0 ? code : trouble();
}

}  // namespace

bool sim::is_device_memory(const void* address) {
    return address >= memory().start && address < memory().start + memory().total;
}

bool sim::take_memory(std::int64_t bytes) {
    const std::lock_guard lock(memory().mutex);
    if (std::cmp_greater(bytes, memory().left())) return false;
    memory().mapped += static_cast<std::size_t>(bytes);
    memory().note_in_ledger(memory().mapped);
    return true;
}

void sim::note_mapping(char* start, std::size_t bytes) {
    const std::lock_guard lock(memory().mutex);
    memory().allocations[start] = {bytes, nullptr};
    if (bytes == 0) memory().allocations.erase(start);
}

void sim::free_memory_of(const GpuContext& context) {
    const std::lock_guard lock(memory().mutex);
    std::erase_if(memory().allocations, [&](const auto& entry) { return entry.second.context == &context; });
}

SIM_EXPORT int cuMemAlloc_v2(char** address, std::size_t bytes) {
    if (const int code = fault("cuMemAlloc")) return code;
    return allocate(address, bytes, current());
}

SIM_EXPORT int cuMemAllocManaged(char** address, std::size_t bytes, unsigned /*flags*/) {
    return allocate(address, bytes, current());
}

SIM_EXPORT int cuMemAllocPitch_v2(char** address, std::size_t* pitch, std::size_t width, std::size_t height) {
    *pitch = (width + 511) / 512 * 512;
    return allocate(address, *pitch * height, current());
}

SIM_EXPORT int cuMemAllocAsync(char** address, std::size_t bytes, Stream* /*stream*/) {
    return allocate(address, bytes, nullptr);
}

SIM_EXPORT int cuMemFree_v2(char* address) {
    if (const int code = trouble()) return code;
    drain(*current());
    return release(address);
}

SIM_EXPORT int cuMemFreeAsync(char* address, Stream* stream) {
    if (const auto found = memory().find(address); found == memory().allocations.end() || found->first != address)
        return 1;
    return enqueue(address, 1, stream, [=] { release(address); });
}

SIM_EXPORT int cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
    const std::lock_guard lock(memory().mutex);
    *total = memory().total;
    *free = memory().left();
    return trouble();
}

SIM_EXPORT int cuMemGetAddressRange_v2(char** start, std::size_t* bytes, const char* address) {
    const auto found = memory().find(address);
    if (found == memory().allocations.end()) return 500;
    *start = found->first;
    *bytes = found->second.bytes;
    return 0;
}

SIM_EXPORT int cuPointerGetAttribute(void* value, int attribute, const char* address) {
    const auto found = memory().find(address);
    if (found == memory().allocations.end()) return 1;
    if (attribute == 2) *static_cast<int*>(value) = 2;
    if (attribute == 9) *static_cast<int*>(value) = current()->device;
    if (attribute == 11) *static_cast<char**>(value) = found->first;
    if (attribute == 12) *static_cast<std::size_t*>(value) = found->second.bytes;
    return 0;
}

SIM_EXPORT int cuMemHostRegister_v2() {
    return 0;
}

SIM_EXPORT int cuMemHostGetDevicePointer_v2(void** on_device, void* on_host, unsigned /*flags*/) {
    *on_device = on_host;
    return 0;
}

SIM_EXPORT int cuIpcGetMemHandle(IpcHandle* handle, const char* address) {
    const auto found = memory().find(address);
    if (found == memory().allocations.end() || !is_device_memory(address)) return 1;
    *handle = {
        getpid(), memory().file, static_cast<std::size_t>(found->first - memory().start), found->second.bytes, {}};
    return 0;
}

SIM_EXPORT int cuIpcOpenMemHandle_v2(char** address, IpcHandle handle, unsigned flags) {
    const std::string path = "/proc/" + std::to_string(handle.pid) + "/fd/" + std::to_string(handle.descriptor);
    const cuwhy::Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
    if (!file || flags != 1) return 1;
    *address = memory().map(file.get()) + handle.offset;
    memory().allocations[*address] = {handle.bytes, current()};
    return 0;
}

SIM_EXPORT int cuIpcCloseMemHandle(char* address) {
    return release(address);
}

SIM_EXPORT int cuMemsetD8Async(char* to, unsigned char value, std::size_t bytes, Stream* stream) {
    return enqueue(to, bytes, stream, [=] { std::memset(to, value, bytes); });
}

SIM_EXPORT int cuMemcpyHtoDAsync_v2(char* to, const char* from, std::size_t bytes, Stream* stream) {
    time_host_copy(bytes);
    return enqueue(to, bytes, stream, [=, staged = std::string(from, bytes)] { staged.copy(to, bytes); });
}

SIM_EXPORT int cuMemcpyDtoHAsync_v2(char* to, const char* from, std::size_t bytes, Stream* stream) {
    time_host_copy(bytes);
    return enqueue(from, bytes, stream, [=] { std::memcpy(to, from, bytes); });
}

SIM_EXPORT int cuMemcpyHtoD_v2(char* to, const char* from, std::size_t bytes) {
    return and_wait(cuMemcpyHtoDAsync_v2(to, from, bytes, nullptr));
}

SIM_EXPORT int cuMemcpyDtoH_v2(char* to, const char* from, std::size_t bytes) {
    if (const int code = and_wait(cuMemcpyDtoHAsync_v2(to, from, bytes, nullptr))) return code;
    if (fault("flip_a_bit", current()->gpu) != 0) *to ^= 1;
    return 0;
}
