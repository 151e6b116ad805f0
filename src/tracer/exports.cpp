// The ways into the driver: dlsym, and the traced calls by name for programs that link to them.
//
// dlsym and dlopen look at their return address to decide what RTLD_NEXT, RUNPATH and $ORIGIN mean, so both must end
// in a jump to the real one. The build always optimises this file, and the tests check the outcome.
#include <dlfcn.h>
#include <sys/auxv.h>

#include "tracer/hooks.hpp"
#include "tracer/libraries.hpp"
#include "tracer/nccl.hpp"

namespace cuwhy::tracer {
namespace {

/// Null leaves the question to the loader, whose answer is then the same as without us.
__attribute__((noinline)) void* find_traced(void* handle, const char* symbol, const void* caller, bool* is_absent) {
    const auto named = find_call(symbol);
    if (!named && !is_traced_nccl_call(symbol)) return nullptr;
    // Only the program itself comes before us, so for anyone else the next definition is not ours.
    const bool skips_us =
        handle == RTLD_NEXT && file_at(caller).path != file_at(reinterpret_cast<void*>(getauxval(AT_PHDR))).path;
    if (skips_us) return nullptr;
    void* found = handle == RTLD_NEXT ? find_behind_us(symbol, caller) : real_dlsym()(handle, symbol);
    *is_absent = handle == RTLD_NEXT && found == nullptr;
    void* substitute = handle != RTLD_NEXT && next_dlsym() != real_dlsym() ? next_dlsym()(handle, symbol) : nullptr;
    if (is_ours(found)) {
        found = find_behind_us(symbol, caller);
        *is_absent = found == nullptr;
    }
    if (found == nullptr) return nullptr;
    void* real = substitute != nullptr && !is_ours(substitute) ? substitute : found;
    found = named ? wrapped(real, found, *named) : wrapped_nccl_call(symbol, real);
    dlerror();
    return found;
}

struct Answer {
    void* function;
    void* handle;
};

__attribute__((noinline)) Answer answer(void* handle, const char* symbol, const void* caller) noexcept {
    const bool may_be_traced =
        symbol != nullptr && ((symbol[0] == 'c' && symbol[1] == 'u') || (symbol[0] == 'n' && symbol[1] == 'c'));
    if (!may_be_traced) return {nullptr, handle};
    bool is_absent = false;
    void* function = find_traced(handle, symbol, caller, &is_absent);
    // Our own export must not pass for a driver. A search of libc fails, and sets dlerror.
    return {function, is_absent ? real_dlopen()("libc.so.6", RTLD_LAZY | RTLD_NOLOAD) : handle};
}

}  // namespace
}  // namespace cuwhy::tracer

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
#pragma GCC visibility push(default)
extern "C" {
using namespace cuwhy::tracer;

void* dlsym(void* handle, const char* symbol) noexcept {
    const auto [function, where] = answer(handle, symbol, __builtin_return_address(0));
    if (function != nullptr) return function;
    return next_dlsym()(where, symbol);
}

void* dlopen(const char* file, int flags) noexcept {
    if (file != nullptr && (flags & RTLD_NOLOAD) == 0) note_wanted_library(file, flags);
    return next_dlopen()(file, flags);
}

/// AddressSanitizer would otherwise end a program in which its runtime is not the first library.
const char* __asan_default_options() {
    return "verify_asan_link_order=0";
}

#define EXPORT(symbol)                                                                                               \
    Word symbol(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l,      \
                Word m, Word n) {                                                                                    \
        static constinit std::atomic<const Hook*> cache;                                                             \
        return call_linked(cache, #symbol, __builtin_return_address(0), {a, b, c, d, e, f, g, h, i, j, k, l, m, n}); \
    }
#define CALL(name, suffix, since, effect, roles) EXPORT(name##suffix)
#define STREAM_CALL(name, suffix, twin, since, effect, roles) EXPORT(name##suffix) EXPORT(name##suffix##twin)
#include "tracer/calls.def"
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
