#pragma once

#include "tracer/driver.hpp"
#include "tracer/guard/kernels.hpp"
#include "tracer/places.hpp"

namespace cuwhy::tracer {

/// Memory as the program knows it.
struct Allocation {
    Word start = 0;
    std::uint64_t bytes = 0;
    Word stream = 0;        ///< the one in whose order it was made, if any
    CallIndex made_by = 0;  ///< 0 for a framework's tensor
    Place made{};
    std::uint64_t after_work = 0;  ///< the latest work when it was made
    bool is_freed = false;
    CallIndex freed_by = 0;
    Place freed{};

    [[nodiscard]] bool holds(Word address) const { return address - start < bytes; }
    [[nodiscard]] bool holds(Word address, std::uint64_t count) const {
        return holds(address) && count <= start + bytes - address;
    }
    /// A kernel can be given the end of an array, or the element before its start.
    [[nodiscard]] bool is_near(Word address) const { return address + zone_bytes - start < bytes + (2 * zone_bytes); }
};

/// An allocation that a kernel's arguments point into.
struct Given {
    Allocation allocation;
    Span zones{};             ///< empty if they are not to be filled for this launch
    std::uint64_t reach = 0;  ///< of its fence, to either side
    bool is_unmapped = false;
    bool is_open = false;  ///< its fence lets reads pass
};
using Givens = std::vector<Given>;

/// The last entry that starts at or before the address, or the end.
template <typename Map>
auto entry_before(Map& by_start, Word address) {
    const auto next = by_start.upper_bound(address);
    return next == by_start.begin() ? by_start.end() : std::prev(next);
}

}  // namespace cuwhy::tracer
