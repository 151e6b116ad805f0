// The baselines for `cuwhy check`, with nothing around them.
//   floor           the least that a real test costs: init, context, JIT, launch, copy
//   floor LIBRARY   cuFileDriverOpen from that libcufile
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "nvidia/cuda_abi.hpp"
#include "nvidia/cufile_abi.hpp"

namespace {

namespace nvidia = cuwhy::nvidia;
namespace cu = nvidia::cu;

constexpr const char* kernel_text = R"(
.version 4.0
.target sm_50
.address_size 64
.visible .entry mark(.param .u64 out) {
    .reg .u64 %rd<2>;
    ld.param.u64 %rd1, [out];
    st.global.u32 [%rd1], 42;
    ret;
})";

template <typename Signature>
Signature* find(void* library, nvidia::Symbol<Signature> symbol) {
    void* function = library != nullptr ? dlsym(library, symbol.name) : nullptr;
    if (function == nullptr) {
        std::fprintf(stderr, "floor: no %s\n", symbol.name);
        std::exit(1);
    }
    return reinterpret_cast<Signature*>(function);
}

bool run_kernel() {
    void* cuda = dlopen("libcuda.so.1", RTLD_LAZY);
    cu::Handle context = nullptr;
    cu::Handle module = nullptr;
    cu::Handle kernel = nullptr;
    cu::DevicePointer memory = 0;
    std::array<void*, 1> parameters{&memory};
    int result = 0;
    return find(cuda, cu::init)(0) == 0 && find(cuda, cu::primary_context_retain)(&context, 0) == 0 &&
           find(cuda, cu::context_set_current)(context) == 0 &&
           find(cuda, cu::memory_allocate)(&memory, sizeof result) == 0 &&
           find(cuda, cu::module_load_data)(&module, kernel_text) == 0 &&
           find(cuda, cu::module_get_function)(&kernel, module, "mark") == 0 &&
           find(cuda, cu::launch_kernel)(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters.data(), nullptr) == 0 &&
           find(cuda, cu::copy_to_host)(&result, memory, sizeof result) == 0 && result == 42;
}

}  // namespace

int main(int argc, char** argv) {
    if (argc > 1) return find(dlopen(argv[1], RTLD_LAZY), nvidia::cufile::driver_open)().error == 0 ? 0 : 1;
    return run_kernel() ? 0 : 1;
}
