#pragma once

#include <cstddef>

// A framework runs so much code between two of its calls that ours has left the processor's caches and its branch
// predictor. So what each launch and each tensor needs is laid out as straight code, side by side. That takes the unity
// build, in which the compiler sees every callee.

/// All that this calls is inlined into it, down to the functions that are marked with one of these three.
#define HOT_PATH __attribute__((hot, flatten, noinline))
#define BESIDE_HOT_PATH __attribute__((noinline))
/// The branches that lead to this are moved out of the way too.
#define RARELY_CALLED __attribute__((cold, noinline))

namespace cuwhy::tracer {

constexpr std::size_t cache_line = 64;

/// Asks for all of its cache lines at once, and does not wait for them.
template <typename Value>
void prefetch(const Value& value) {
    const auto* start = reinterpret_cast<const char*>(&value);
    for (std::size_t at = 0; at < sizeof(Value) + cache_line - 1; at += cache_line) __builtin_prefetch(start + at, 1);
}

}  // namespace cuwhy::tracer
