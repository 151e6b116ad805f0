#pragma once

#include <atomic>
#include <optional>

#include "tracer/invocation.hpp"

namespace cuwhy::tracer {

/// A traced call under one of its exported names.
struct Named {
    CallIndex call;
    bool per_thread;
};
std::optional<Named> find_call(std::string_view symbol);

/// A function to hand to the program in place of `real`, which is `drivers_own` unless another library has stepped in.
/// If that is not a driver's at all, `real` itself.
void* wrapped(void* real, const void* drivers_own, Named named);

/// For our exported function of this name: calls what the loader would have bound `caller` to, were we not there.
Word call_linked(std::atomic<const Hook*>& cache, const char* symbol, const void* caller, const Arguments& arguments);
/// What `caller` would find in its own scope, were we not there; or null.
RARELY_CALLED void* find_behind_us(const char* symbol, const void* caller);

}  // namespace cuwhy::tracer
