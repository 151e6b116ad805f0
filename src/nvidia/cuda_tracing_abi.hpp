#pragma once

#include "nvidia/cuda_abi.hpp"

/// The part of the CUDA driver API that the tracer calls for its own ends. There, handles travel as words.
namespace cuwhy::nvidia::cu::tracing {

using Word = std::uint64_t;

constexpr unsigned stream_non_blocking = 1;
constexpr unsigned host_memory_mapped = 2;
constexpr int capture_mode_relaxed = 2;
constexpr int memory_on_device = 2;
constexpr int pointer_memory_type = 2;
constexpr int pointer_device_ordinal = 9;
constexpr int pointer_range_start = 11;
constexpr int pointer_range_size = 12;
constexpr Word lookup_per_thread = 2;
constexpr Word extra_buffer = 1;
constexpr Word extra_buffer_size = 2;
constexpr int allocation_pinned = 1;
constexpr int location_device = 1;
constexpr int location_host_node = 3;
constexpr int access_read = 1;
constexpr int access_read_write = 3;
constexpr int core_dump_on_exception = 1;
constexpr int core_dump_file = 5;
constexpr int core_dump_flags = 7;
constexpr int core_dump_lightweight = 0x2F;
constexpr int core_dump_skip_abort = 0x10;

struct MemoryLocation {
    int type;
    int id;
};

struct AllocationProperties {
    int type = allocation_pinned;
    int shareable_handle_types = 0;
    MemoryLocation location{};
    std::array<Word, 2> unused{};
};

struct AccessRights {
    MemoryLocation location;
    int flags;
};

/// The start of CUlaunchConfig.
struct LaunchConfiguration {
    std::array<std::uint32_t, 3> grid;
    std::array<std::uint32_t, 3> block;
    std::uint32_t shared_bytes;
    Word stream;
};

/// The start of CUmemPoolProps.
struct PoolProperties {
    int allocation_type;
    int shareable_handle_types;
    MemoryLocation location;
};

inline constexpr Symbol<int(Word*)> get_context{"cuCtxGetCurrent"};
inline constexpr Symbol<int(Word)> push_context{"cuCtxPushCurrent_v2"};
inline constexpr Symbol<int(Word*)> pop_context{"cuCtxPopCurrent_v2"};
inline constexpr Symbol<int(int*)> get_device{"cuCtxGetDevice"};
inline constexpr Symbol<int(Uuid*, int)> get_uuid{"cuDeviceGetUuid"};
inline constexpr Symbol<int(int, unsigned*, int*)> get_primary_state{"cuDevicePrimaryCtxGetState"};
inline constexpr Symbol<int(std::size_t*, std::size_t*)> get_memory_left{"cuMemGetInfo_v2"};
inline constexpr Symbol<int(const char**, Word)> get_function_name{"cuFuncGetName"};
inline constexpr Symbol<int(const char**, Word)> get_kernel_name{"cuKernelGetName"};
inline constexpr Symbol<int(Word, int*)> get_capture_status{"cuStreamIsCapturing"};
inline constexpr Symbol<int(unsigned*, char*, std::size_t*, unsigned)> dump_log{"cuLogsDumpToMemory"};

inline constexpr Symbol<int(DevicePointer)> free{"cuMemFree_v2"};
inline constexpr Symbol<int(void*, std::size_t, unsigned)> register_host_memory{"cuMemHostRegister_v2"};
inline constexpr Symbol<int(DevicePointer*, void*, unsigned)> get_device_address{"cuMemHostGetDevicePointer_v2"};
inline constexpr Symbol<int(void*, int, DevicePointer)> get_pointer_attribute{"cuPointerGetAttribute"};
inline constexpr Symbol<int(DevicePointer, unsigned char, std::size_t, Word)> fill{"cuMemsetD8Async"};
inline constexpr Symbol<int(DevicePointer, const void*, std::size_t, Word)> copy_to_device{"cuMemcpyHtoDAsync_v2"};
inline constexpr Symbol<int(void*, DevicePointer, std::size_t, Word)> copy_to_host{"cuMemcpyDtoHAsync_v2"};
inline constexpr Symbol<int(Word*, const void*)> load_module{"cuModuleLoadData"};
inline constexpr Symbol<int(Word*, Word, const char*)> get_function{"cuModuleGetFunction"};
inline constexpr Symbol<int(Word, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Word, void**,
                            void**)>
    launch{"cuLaunchKernel"};
inline constexpr Symbol<int(Word, DevicePointer, std::uint32_t, unsigned)> write_value{"cuStreamWriteValue32_v2"};
inline constexpr Symbol<int(Word*, unsigned)> make_stream{"cuStreamCreate"};
inline constexpr Symbol<int(Word)> destroy_stream{"cuStreamDestroy_v2"};
inline constexpr Symbol<int(Word)> wait_for_stream{"cuStreamSynchronize"};
inline constexpr Symbol<int(Word)> poll_stream{"cuStreamQuery"};
inline constexpr Symbol<int(int*)> exchange_capture_mode{"cuThreadExchangeStreamCaptureMode"};
inline constexpr Symbol<int(Word, std::size_t, std::size_t*, std::size_t*)> get_function_parameter{
    "cuFuncGetParamInfo"};
inline constexpr Symbol<int(Word, std::size_t, std::size_t*, std::size_t*)> get_kernel_parameter{
    "cuKernelGetParamInfo"};
inline constexpr Symbol<int(int, void*, std::size_t*)> set_core_dump{"cuCoredumpSetAttributeGlobal"};

inline constexpr Symbol<int(DevicePointer*, std::size_t, std::size_t, DevicePointer, Word)> reserve{
    "cuMemAddressReserve"};
inline constexpr Symbol<int(DevicePointer, std::size_t)> unreserve{"cuMemAddressFree"};
inline constexpr Symbol<int(Word*, std::size_t, const AllocationProperties*, Word)> make_memory{"cuMemCreate"};
inline constexpr Symbol<int(Word)> release_memory{"cuMemRelease"};
inline constexpr Symbol<int(DevicePointer, std::size_t, std::size_t, Word, Word)> map{"cuMemMap"};
inline constexpr Symbol<int(DevicePointer, std::size_t)> unmap{"cuMemUnmap"};
inline constexpr Symbol<int(DevicePointer, std::size_t, const AccessRights*, std::size_t)> set_access{"cuMemSetAccess"};

}  // namespace cuwhy::nvidia::cu::tracing
