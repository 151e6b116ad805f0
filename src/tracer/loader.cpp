#include "tracer/loader.hpp"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>

#include "base/clock.hpp"

// The linker defines these at the two ends of this library's code.
extern "C" __attribute__((visibility("hidden"))) const char image_start asm("__ehdr_start");
extern "C" __attribute__((visibility("hidden"))) const char code_end asm("__etext");

namespace cuwhy::tracer {
namespace {

#ifdef __x86_64__
constexpr const char* first_glibc = "GLIBC_2.2.5";
#else
constexpr const char* first_glibc = "GLIBC_2.17";
#endif

/// No guarded static: allocators and sanitizers call dlsym before any constructor, and from within it.
template <typename Function>
Function cached(std::atomic<void*>& cache, const char* name) {
    void* found = cache.load(std::memory_order_relaxed);
    if (found == nullptr) cache = found = dlvsym(RTLD_NEXT, name, first_glibc);
    return reinterpret_cast<Function>(found);
}

std::atomic<void*> dlsym_cache;
std::atomic<void*> dlopen_cache;
std::atomic<void*> next_dlsym_cache;
std::atomic<void*> next_dlopen_cache;
std::atomic<int> walkers;
std::atomic<int> forks;

template <typename Function>
Function cached_next(std::atomic<void*>& cache, const char* name) {
    void* found = cache.load(std::memory_order_relaxed);
    if (found == nullptr) cache = found = real_dlsym()(RTLD_NEXT, name);
    return reinterpret_cast<Function>(found);
}

/// Not for long, since a signal handler may have interrupted the very thread that is waited for.
void await_zero(const std::atomic<int>& count) {
    if (count == 0) return;
    const Deadline deadline = after_seconds(0.2);
    while (count != 0 && Clock::now() < deadline) sched_yield();
}

__attribute__((constructor)) void keep_walks_from_forks() {
    pthread_atfork(
        [] {
            ++forks;
            await_zero(walkers);
        },
        [] { --forks; },
        [] {
            forks = 0;
            walkers = 0;
        });
}

/// The program must not find our failed look-ups in dlerror.
void* quietly(void* found) {
    if (found == nullptr) dlerror();
    return found;
}

}  // namespace

Dlsym real_dlsym() noexcept {
    return cached<Dlsym>(dlsym_cache, "dlsym");
}

Dlopen real_dlopen() noexcept {
    return cached<Dlopen>(dlopen_cache, "dlopen");
}

Dlsym next_dlsym() noexcept {
    return cached_next<Dlsym>(next_dlsym_cache, "dlsym");
}

Dlopen next_dlopen() noexcept {
    return cached_next<Dlopen>(next_dlopen_cache, "dlopen");
}

LoaderWalk::LoaderWalk() {
    constexpr int most_waits = 5;
    ++walkers;
    for (int waits = 0; forks != 0 && waits < most_waits; ++waits) {
        --walkers;
        await_zero(forks);
        ++walkers;
    }
}

LoaderWalk::~LoaderWalk() {
    --walkers;
}

void* next_symbol(const char* name) {
    return quietly(real_dlsym()(RTLD_NEXT, name));
}

void* symbol_in(const char* file, const char* name) {
    void* handle = quietly(real_dlopen()(file, RTLD_LAZY | RTLD_NOLOAD));
    if (handle == nullptr) return nullptr;
    void* found = quietly(real_dlsym()(handle, name));
    dlclose(handle);
    return is_ours(found) ? nullptr : found;
}

LoadedFile file_at(const void* address) {
    struct Search {
        std::uintptr_t address = 0;
        const char* name = nullptr;
        std::uintptr_t base = 0;
    } search{reinterpret_cast<std::uintptr_t>(address)};
    const LoaderWalk walk;
    // Not dladdr, which also searches a file's symbols one by one.
    dl_iterate_phdr(
        [](dl_phdr_info* file, std::size_t, void* data) {
            auto& wanted = *static_cast<Search*>(data);
            for (int index = 0; index < file->dlpi_phnum; ++index) {
                const auto& part = file->dlpi_phdr[index];
                if (part.p_type != PT_LOAD || wanted.address - file->dlpi_addr - part.p_vaddr >= part.p_memsz) continue;
                wanted.name = file->dlpi_name;
                wanted.base = file->dlpi_addr;
                return 1;
            }
            return 0;
        },
        &search);
    if (search.name == nullptr) return {};
    if (*search.name != '\0') return {search.name, search.base};
    std::array<char, 1024> program{};
    return {readlink("/proc/self/exe", program.data(), program.size() - 1) > 0 ? program.data() : "", search.base};
}

bool is_ours(const void* address) {
    return address >= &image_start && address < &code_end;
}

}  // namespace cuwhy::tracer
