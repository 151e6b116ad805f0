// Linked to the driver directly. With `stale` it uses a stream after a reset; otherwise it shows that the loader still
// treats it as the caller of dlopen and dlsym.
#include <dlfcn.h>

#include <cstdio>
#include <string_view>

extern "C" {
int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void** context, int device);
int cuDevicePrimaryCtxReset_v2(int device);
int cuCtxSetCurrent(void* context);
int cuStreamCreate(void** stream, unsigned flags);
int cuStreamSynchronize_ptsz(void* stream);
}

__attribute__((noinline)) bool start() {
    void* context = nullptr;
    return cuInit(0) == 0 && cuDevicePrimaryCtxRetain(&context, 0) == 0 && cuCtxSetCurrent(context) == 0;
}

__attribute__((noinline)) bool make_stream(void** stream) {
    return cuStreamCreate(stream, 1) == 0;
}

__attribute__((noinline)) bool reset_device() {
    return cuDevicePrimaryCtxReset_v2(0) == 0;
}

__attribute__((noinline)) bool wait_for(void* stream) {
    return cuStreamSynchronize_ptsz(stream) == 0;
}

int main(int argc, char** argv) {
    void* stream = nullptr;
    if (!start() || !make_stream(&stream)) return 1;
    if (argc > 1 && std::string_view(argv[1]) == "stale") return reset_device() && start() && wait_for(stream) ? 0 : 1;
    std::printf("through RUNPATH: %d\n", static_cast<int>(dlopen("libinterposer.so", RTLD_LAZY) != nullptr));
    return wait_for(stream) ? 0 : 1;
}
