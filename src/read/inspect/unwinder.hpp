#pragma once

#include <array>

#include "read/inspect/address_space.hpp"

namespace cuwhy::live {

/// A thread's registers, by their numbers in DWARF. Those that are not known are empty.
struct Registers {
#if defined(__x86_64__)
    static constexpr std::size_t stack_pointer = 7;
#else
    static constexpr std::size_t stack_pointer = 31;
#endif

    Address instruction = 0;
    std::array<std::optional<Address>, 32> values{};
};

/// A thread at one moment.
struct ThreadImage {
    Registers registers;
    std::string stack{};  ///< from the stack pointer up
};

struct NativeStack {
    /// The innermost first. A frame's `instruction` lies within its call, and it has the registers that calls keep.
    std::vector<Registers> frames{};
    bool is_whole = false;  ///< it ends where the thread began
};

/// Follows the tables in .eh_frame, which even a stripped library has. libunwind could, but there is no static one for
/// the release's glibc.
NativeStack unwind(AddressSpace& space, const ThreadImage& image);

}  // namespace cuwhy::live
