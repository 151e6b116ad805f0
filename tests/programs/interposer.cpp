// Another tool's preloaded library. If RTLD_NEXT were taken from the tracer's position, it would call itself for ever.
#include <dlfcn.h>

#include <cstdio>

extern "C" int cuInit(unsigned flags) {
    std::puts("interposed");
    return reinterpret_cast<decltype(&cuInit)>(dlsym(RTLD_NEXT, "cuInit"))(flags);
}
