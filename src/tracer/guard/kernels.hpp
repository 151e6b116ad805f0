#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

/// The kernels of --guard, and the memory that they share with the host. The PTX repeats these numbers.
namespace cuwhy::tracer {

constexpr std::uint64_t zone_bytes = 256;
/// Keeps the alignment that the driver's own allocations have in practice.
constexpr std::uint64_t front_padding = 512;
constexpr std::uint64_t padding = front_padding + zone_bytes;
constexpr unsigned char zone_pattern = 0xA5;
constexpr unsigned threads_per_block = 256;
constexpr unsigned threads_per_slot = 16;

/// An allocation, and how many bytes of zone it has on each side.
struct Span {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint32_t serial = 0;
    std::uint16_t before = 0;  ///< a multiple of 16
    std::uint16_t after = 0;   ///< all of `zone_bytes`, or up to a multiple of 16

    bool operator==(const Span&) const = default;
};
using Spans = std::array<Span, 32>;

/// An allocation that every scan checks, in device memory.
struct Slot {
    Span span;                  ///< its start is 0 while the slot is empty
    std::uint64_t seen_by = 0;  ///< the streams that have reported its damage, a bit for each
};

struct Table {
    std::uint32_t hits = 0;
    alignas(sizeof(Slot)) std::array<Slot, 65536> slots;
};

/// A report of damage around one allocation.
struct Hit {
    std::uint64_t work;  ///< written last
    std::uint32_t serial;
    std::uint32_t is_slot;  ///< else it was among the spans of that work
    std::uint64_t bytes;
    std::uint32_t first;  ///< counted through the front zone and on through the back one
    std::uint32_t last;
};

/// Host memory that the GPU writes to, so that nothing has to wait for it and it is still there after a fault.
struct ScanResults {
    std::uint64_t has_hits;
    alignas(sizeof(Hit)) std::array<Hit, 1024> hits;  ///< a ring
    std::array<std::uint32_t, 32> begun;              ///< breadcrumbs, for each stream that a graph was captured from
};

static_assert(sizeof(Span) == 24 && offsetof(Table, slots) == 32 && sizeof(Slot) == 32 &&
              offsetof(ScanResults, hits) == 32 && sizeof(Hit) == 32);

/// `cuwhy_arm(slot, span)`, as one block: fills both zones, then publishes the slot. An empty span empties it.
/// `cuwhy_scan(table, results, work, breadcrumb, slot count, stream's bit)`: each thread compares 16 bytes of each
/// zone. `cuwhy_fill(spans)` and `cuwhy_check(spans, table, results, work)` do the same with no slot, a block for each
/// span.
extern const char* const guard_ptx;

}  // namespace cuwhy::tracer
