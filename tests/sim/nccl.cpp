// Collectives that move no data. A communicator's id names a file, in which its ranks count the kernels that they
// begin.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <cstdint>

#include "base/descriptor.hpp"
#include "exported.hpp"

namespace {

struct Id {
    std::array<char, 128> path;
};

struct Communicator {
    void* counts = nullptr;
    std::uint64_t size = 0;
    std::uint64_t rank = 0;
    void* kernel = nullptr;
};

template <typename... Values>
int call_driver(const char* name, Values... values) {
    return reinterpret_cast<int (*)(Values...)>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name))(values...);
}

int launch(Communicator* group, void* stream) {
    std::array<void*, 3> parameters{static_cast<void*>(&group->counts), &group->size, &group->rank};
    return call_driver("cuLaunchKernel", group->kernel, 1L, 1L, 1L, 1L, 1L, 1L, 0L, stream, parameters.data(), nullptr);
}

}  // namespace

SIM_EXPORT int ncclCommInitRank(Communicator** made, unsigned size, Id id, unsigned rank) {
    constexpr std::size_t bytes = 4096;
    const cuwhy::Descriptor file(open(id.path.data(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (!file || ftruncate(file.get(), bytes) != 0) return 2;
    *made = new Communicator{mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0), size, rank};
    void* module = nullptr;
    call_driver("cuModuleLoadData", &module, "");
    return call_driver("cuModuleGetFunction", &(*made)->kernel, module, "ncclDevKernel");
}

SIM_EXPORT int ncclCommCount(const Communicator* group, int* size) {
    *size = static_cast<int>(group->size);
    return 0;
}

SIM_EXPORT int ncclCommUserRank(const Communicator* group, int* rank) {
    *rank = static_cast<int>(group->rank);
    return 0;
}

SIM_EXPORT int ncclAllReduce(void* /*from*/, void* /*to*/, std::size_t /*count*/, int /*type*/, int /*how*/,
                             Communicator* group, void* stream) {
    return launch(group, stream);
}

SIM_EXPORT int ncclBroadcast(void* /*from*/, void* /*to*/, std::size_t /*count*/, int /*type*/, int /*root*/,
                             Communicator* group, void* stream) {
    return launch(group, stream);
}
