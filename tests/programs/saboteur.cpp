// Preloaded into cuwhy, this spoils what the driver does for it, so that a sound GPU shows a fault.
//
// SABOTAGE_BYTE=N flips a bit in byte N of the largest allocation, once, between a write and its check.
// SABOTAGE_OLD and SABOTAGE_NEW replace that text in the PTX that cuwhy loads.
#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

namespace {

struct Driver {
    void* library = nullptr;
    void* verify_kernel = nullptr;
    std::uint64_t largest = 0;
    std::size_t largest_bytes = 0;
    bool has_flipped = false;
};

Driver& driver() {
    static Driver one;
    return one;
}

void* real_dlsym(void* library, const char* name) {
    void* function = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    for (const char* version : {"GLIBC_2.2.5", "GLIBC_2.17"}) {
        if (function == nullptr) function = dlvsym(RTLD_NEXT, "dlsym", version);
    }
    return reinterpret_cast<decltype(&dlsym)>(function)(library, name);
}

template <typename... Arguments>
int call(const char* name, Arguments... arguments) {
    return reinterpret_cast<int (*)(Arguments...)>(real_dlsym(driver().library, name))(arguments...);
}

int load_module(void** module, const char* image) {
    std::string text = image;
    const char* old_text = std::getenv("SABOTAGE_OLD");
    const char* new_text = std::getenv("SABOTAGE_NEW");
    if (const auto at = old_text != nullptr && new_text != nullptr ? text.find(old_text) : std::string::npos;
        at != std::string::npos)
        text.replace(at, std::string_view(old_text).size(), new_text);
    return call("cuModuleLoadData", module, text.c_str());
}

int get_function(void** function, void* module, const char* name) {
    const int code = call("cuModuleGetFunction", function, module, name);
    if (std::string_view(name) == "cuwhy_verify") driver().verify_kernel = *function;
    return code;
}

int allocate(std::uint64_t* address, std::size_t bytes) {
    const int code = call("cuMemAlloc_v2", address, bytes);
    if (code == 0 && bytes > driver().largest_bytes) {
        driver().largest = *address;
        driver().largest_bytes = bytes;
    }
    return code;
}

int launch(void* function, unsigned x, unsigned y, unsigned z, unsigned block_x, unsigned block_y, unsigned block_z,
           unsigned shared, void* stream, void** parameters, void** extra) {
    const char* offset = std::getenv("SABOTAGE_BYTE");
    if (offset != nullptr && function == driver().verify_kernel && !std::exchange(driver().has_flipped, true)) {
        const std::uint64_t address = driver().largest + std::strtoull(offset, nullptr, 10);
        unsigned char byte = 0;
        call("cuMemcpyDtoH_v2", &byte, address, sizeof byte);
        byte ^= 0x10U;
        call("cuMemcpyHtoD_v2", address, &byte, sizeof byte);
    }
    return call("cuLaunchKernel", function, x, y, z, block_x, block_y, block_z, shared, stream, parameters, extra);
}

}  // namespace

extern "C" void* dlsym(void* __restrict handle, const char* __restrict name) noexcept {
    const std::string_view wanted = name;
    void* ours = nullptr;
    if (wanted == "cuModuleLoadData") ours = reinterpret_cast<void*>(load_module);
    if (wanted == "cuModuleGetFunction") ours = reinterpret_cast<void*>(get_function);
    if (wanted == "cuMemAlloc_v2") ours = reinterpret_cast<void*>(allocate);
    if (wanted == "cuLaunchKernel") ours = reinterpret_cast<void*>(launch);
    if (ours == nullptr) return real_dlsym(handle, name);
    driver().library = handle;
    return ours;
}
