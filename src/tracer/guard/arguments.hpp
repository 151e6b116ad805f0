#pragma once

#include <vector>

#include "tracer/invocation.hpp"

namespace cuwhy::tracer {

/// A word among a kernel's arguments that could be an address.
struct Pointer {
    Word address;
    /// It is a whole argument, or begins one. Further into a struct it may be padding, or left from an earlier launch.
    bool is_certain;
};

/// That of the code which makes this driver call.
Origin origin_of_call();
/// That of the launch's kernel. The first launch also learns the kernel's parameters.
Origin origin_of_kernel(const Invocation& launch);
/// Nothing if the driver does not tell the kernel's parameters.
std::optional<std::vector<Pointer>> pointers_in(const Invocation& launch);

}  // namespace cuwhy::tracer
