#pragma once

#include <cstddef>
#include <cstdint>

/// The two functions through which PyTorch's allocator tells its profiler of each tensor. As in PyTorch, they are in
/// another library than the allocator.
#pragma GCC visibility push(default)
namespace c10 {

struct Device {
    std::int8_t type;
    std::int8_t index;
};

void reportMemoryUsageToProfiler(void* address, long bytes, std::size_t allocated, std::size_t reserved, Device device);
void reportOutOfMemoryToProfiler(long bytes, std::size_t allocated, std::size_t reserved, Device device);

}  // namespace c10
#pragma GCC visibility pop
