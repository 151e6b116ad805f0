#pragma once

#include <span>

#include "tracer/brief_lock.hpp"
#include "tracer/driver.hpp"
#include "tracer/memory_series.hpp"
#include "tracer/places.hpp"

namespace cuwhy::tracer {

/// The live allocations of one allocator, and the stacks that made them.
class Ledger {
public:
    explicit Ledger(MemorySeries& series) : series_(&series) {}

    /// `owner` is a tensor's device or an allocation's context.
    void add(Word address, Word owner, std::uint64_t bytes, Place place);
    [[nodiscard]] Place place_of(Word address);
    void remove(Word address);
    void remove_owner(Word owner);

    /// Whether the total is far enough past the last peak that was written down to write it again. A peak's top shows
    /// only when something is about to be freed.
    BESIDE_HOT_PATH bool claim_peak(bool is_at_top);
    /// Fills `lines` with the stacks that hold most, and returns what is left of it. With owner 0, for all.
    std::span<MemoryLine> write_lines(std::span<MemoryLine> lines, Word owner, bool is_tensors, std::uint64_t& total);
    [[nodiscard]] bool was_used() const { return serial_.load(std::memory_order_relaxed) > 0; }

private:
    struct Entry {
        Place place;
        Word owner = 0;
        std::uint64_t bytes = 0;
        std::uint64_t serial = 0;
        std::uint64_t round = 0;
        std::uint64_t call = 0;
        double time = 0;
    };

    BriefLock mutex_;
    MemorySeries* series_;
    FlatMap<Entry> entries_;
    std::uint64_t total_ = 0;
    std::uint64_t peak_ = 0;
    std::uint64_t round_ = 0;
    std::uint64_t call_ = 0;
    Place entrance_;  ///< where the latest call of a model first asked for memory
    std::uint64_t entered_at_ = 0;
    std::atomic<std::uint64_t> serial_ = 0;
};

}  // namespace cuwhy::tracer
