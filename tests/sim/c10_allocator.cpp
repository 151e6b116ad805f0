// A stand-in for PyTorch's caching allocator, with the names and the layouts that the tracer relies on.
#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <map>

#include "c10.hpp"
#include "exported.hpp"

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming, cppcoreguidelines-*): PyTorch's names and design
namespace c10::cuda {

struct CUDAStream {
    std::int64_t device;
    void* handle;

    [[nodiscard]] void* stream() const;
};

struct DataPtr {
    void* data;
    void (*deleter)(void*);
    void* context;
    Device device;
};

/// One segment, whose blocks are multiples of 512 bytes.
struct NativeCachingAllocator {
    virtual ~NativeCachingAllocator() = default;
    virtual DataPtr allocate(std::size_t bytes);

    static constexpr std::size_t segment_bytes = std::size_t{64} << 20U;
    char* segment = nullptr;
    std::map<char*, long> blocks;
};

namespace CUDACachingAllocator {
NativeCachingAllocator* allocator = new NativeCachingAllocator;
}
using CUDACachingAllocator::allocator;

void* current_stream = nullptr;

void* CUDAStream::stream() const {
    return handle;
}

CUDAStream getCurrentCUDAStream(signed char device) {
    return {device, current_stream};
}

DataPtr NativeCachingAllocator::allocate(std::size_t bytes) {
    if (segment == nullptr) {
        void* from_driver = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuMemAlloc_v2");
        reinterpret_cast<int (*)(char**, std::size_t)>(from_driver)(&segment, segment_bytes);
    }
    const auto rounded = static_cast<long>((bytes + 511) / 512 * 512);
    char* gap = segment;
    for (auto next = blocks.begin(); next != blocks.end() && gap + rounded > next->first; ++next)
        gap = next->first + next->second;
    blocks[gap] = rounded;
    reportMemoryUsageToProfiler(gap, rounded, 0, segment_bytes, {1, 0});
    const auto deleter = [](void* block) {
        const long size = allocator->blocks.extract(static_cast<char*>(block)).mapped();
        reportMemoryUsageToProfiler(block, -size, 0, segment_bytes, {1, 0});
    };
    return {gap, deleter, gap, {1, 0}};
}

}  // namespace c10::cuda
// NOLINTEND(readability-identifier-naming, cppcoreguidelines-*)
#pragma GCC visibility pop

/// Its first word is the tensor's address.
SIM_EXPORT c10::cuda::DataPtr* make_tensor(std::size_t bytes, void* stream) {
    c10::cuda::current_stream = stream;
    return new c10::cuda::DataPtr(c10::cuda::allocator->allocate(bytes));
}

SIM_EXPORT void free_tensor(const c10::cuda::DataPtr* tensor) {
    tensor->deleter(tensor->context);
}

SIM_EXPORT std::size_t count_blocks() {
    return c10::cuda::allocator->blocks.size();
}

SIM_EXPORT void report_tensor(void* address, long bytes, std::size_t reserved) {
    c10::reportMemoryUsageToProfiler(address, bytes, 0, reserved, {1, 0});
}

SIM_EXPORT void report_refusal(long bytes, std::size_t reserved) {
    c10::reportOutOfMemoryToProfiler(bytes, 0, reserved, {1, 0});
}
