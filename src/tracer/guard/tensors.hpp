#pragma once

#include <optional>
#include <set>

#include "tracer/brief_lock.hpp"
#include "tracer/flat_map.hpp"
#include "tracer/guard/allocation.hpp"

namespace cuwhy::tracer {

/// What we add to a framework's request. The tensor keeps its address, so the framework's allocator works as before.
/// The first half is its own back zone, and the second is the front zone of whichever tensor comes next.
constexpr std::uint64_t tensor_padding = 2 * zone_bytes;

/// The tensors within frameworks' caches. A cache hands out the same addresses step after step, so a freed tensor keeps
/// its entry, and most tensors come and go with no walk through a tree.
class Tensors {
public:
    /// For each of PyTorch's blocks, padded or not. A negative size frees one.
    void note_usage(Word address, std::int64_t bytes);
    /// With `has_padded_neighbours`, all in its pool that is not padded goes through `note_usage`.
    void add_padded(Allocation tensor, bool has_padded_neighbours);
    void remove(Word start);
    void note_use() { is_in_use_.store(true, std::memory_order_relaxed); }
    [[nodiscard]] bool is_in_use() const { return is_in_use_.load(std::memory_order_relaxed); }

    /// The padded tensor at or near this address. Its front zone is safe only if it does not begin a segment.
    [[nodiscard]] std::optional<Given> find(Word address);
    /// Whether all these bytes lie within one that is padded.
    [[nodiscard]] bool has_range(Word address, std::uint64_t bytes);
    /// The addresses of the newest that were made on this stream.
    [[nodiscard]] std::vector<Word> newest(Word stream) const;

private:
    struct Tensor : Allocation {
        bool is_padded = false;
        bool has_padded_neighbours = false;
    };

    // The lock is held for these.
    void add(Tensor tensor);
    RARELY_CALLED Tensor& new_entry(Word start);
    /// The last live one that starts at or before the address. The freed ones that it passes lose their entries.
    BESIDE_HOT_PATH const Tensor* live_before(Word address);
    void drop_freed();

    mutable BriefLock mutex_;
    std::pmr::unsynchronized_pool_resource nodes_{arena_resource()};
    std::pmr::set<Word> starts_{&nodes_};
    FlatMap<Tensor> tensors_;
    std::size_t live_ = 0;
    std::atomic<bool> is_in_use_ = false;
};

}  // namespace cuwhy::tracer
