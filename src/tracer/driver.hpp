#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <type_traits>

#include "nvidia/cuda_abi.hpp"
#include "tracer/loader.hpp"

namespace cuwhy::tracer {

/// Every argument of a traced call is an integer or a pointer, so all travel as words.
using Word = std::uint64_t;

namespace cu = nvidia::cu;

/// A function that the tracer calls for its own ends. One that this driver lacks reports "not found".
class OwnCall {
public:
    OwnCall(const std::string& file, const char* name) : address_(symbol_in(file.c_str(), name)) {}

    template <typename... Values>
    int operator()(Values... values) const {
        return address_ == nullptr ? cu::not_found : reinterpret_cast<int (*)(Values...)>(address_)(values...);
    }

private:
    void* address_;
};

/// One loaded copy of libcuda.
struct Driver {
    LoadedFile file;
    const Driver* next = nullptr;

    OwnCall get_context{file.path, "cuCtxGetCurrent"};
    OwnCall push_context{file.path, "cuCtxPushCurrent_v2"};
    OwnCall pop_context{file.path, "cuCtxPopCurrent_v2"};
    OwnCall get_device{file.path, "cuCtxGetDevice"};
    OwnCall get_uuid{file.path, "cuDeviceGetUuid"};
    OwnCall get_primary_state{file.path, "cuDevicePrimaryCtxGetState"};
    OwnCall wait_for_context{file.path, "cuCtxSynchronize"};
    OwnCall get_memory_left{file.path, "cuMemGetInfo_v2"};
    OwnCall get_function_name{file.path, "cuFuncGetName"};
    OwnCall get_kernel_name{file.path, "cuKernelGetName"};
    OwnCall get_capture_status{file.path, "cuStreamIsCapturing"};
    OwnCall dump_log{file.path, "cuLogsDumpToMemory"};

    OwnCall allocate{file.path, "cuMemAlloc_v2"};
    OwnCall free{file.path, "cuMemFree_v2"};
    OwnCall register_host_memory{file.path, "cuMemHostRegister_v2"};
    OwnCall get_device_address{file.path, "cuMemHostGetDevicePointer_v2"};
    OwnCall get_pointer_attribute{file.path, "cuPointerGetAttribute"};
    OwnCall fill{file.path, "cuMemsetD8Async"};
    OwnCall copy_to_device{file.path, "cuMemcpyHtoDAsync_v2"};
    OwnCall copy_to_host{file.path, "cuMemcpyDtoHAsync_v2"};
    OwnCall load_module{file.path, "cuModuleLoadData"};
    OwnCall get_function{file.path, "cuModuleGetFunction"};
    OwnCall launch{file.path, "cuLaunchKernel"};
    OwnCall make_stream{file.path, "cuStreamCreate"};
    OwnCall destroy_stream{file.path, "cuStreamDestroy_v2"};
    OwnCall wait_for_stream{file.path, "cuStreamSynchronize"};
    OwnCall poll_stream{file.path, "cuStreamQuery"};
    OwnCall exchange_capture_mode{file.path, "cuThreadExchangeStreamCaptureMode"};

    /// 0 if there is none.
    [[nodiscard]] Word current_context() const {
        Word context = 0;
        get_context(&context);
        return context;
    }
};

/// The copy that `function` lies in; null if it lies in none.
const Driver* driver_of(const void* function);

}  // namespace cuwhy::tracer
