#pragma once

#include "tracer/record.hpp"

/// Under --fence, a fault leaves two files beside the `Record`: the driver's core dump, and the allocations.
namespace cuwhy::tracer {

struct AllocationNote {
    std::uint64_t start;
    std::uint64_t bytes;
    std::uint64_t reach;  ///< how far to either side the addresses are its own; 0 if it has no fence
    std::uint32_t made;   ///< in the places, from 1
    std::uint32_t freed;
    std::int32_t given_to;  ///< the event's suspect that has it among its arguments, or -1
    CallIndex made_by;      ///< 0 for a framework's tensor
    CallIndex freed_by;
    std::uint8_t is_freed;
    std::uint8_t is_unmapped;
};

/// The notes follow it, and then a `PlaceText` for each place.
struct AllocationsHead {
    std::uint64_t notes;
    std::uint64_t places;
};

}  // namespace cuwhy::tracer
