// cuGetProcAddress.
#include <dlfcn.h>

#include <cstdint>
#include <string>

#include "exported.hpp"

SIM_EXPORT int cuGetProcAddress_v2(const char* name, void** function, int /*version*/, std::uint64_t flags,
                                   int* status) {
    // libc's own dlsym, since the real driver's look-ups do not pass through a tracer's either.
    const auto find = reinterpret_cast<decltype(&dlsym)>(dlsym(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), "dlsym"));
    Dl_info own{};
    dladdr(reinterpret_cast<void*>(&cuGetProcAddress_v2), &own);
    void* self = dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    *function = flags == 2 ? find(self, (std::string(name) + "_ptsz").c_str()) : nullptr;
    for (const char* suffix : {"_v2", ""}) {
        if (*function == nullptr) *function = find(self, (std::string(name) + suffix).c_str());
    }
    if (status != nullptr) *status = *function == nullptr ? 1 : 0;
    return 0;
}

SIM_EXPORT int cuGetProcAddress(const char* name, void** function, int version, std::uint64_t flags) {
    return cuGetProcAddress_v2(name, function, version, flags, nullptr);
}
