#pragma once

#include <deque>
#include <map>
#include <shared_mutex>

#include "tracer/fence/pages.hpp"
#include "tracer/invocation.hpp"

namespace cuwhy::tracer {

/// A framework's own block for a tensor that lies behind a fence instead. It keeps the framework's accounts right.
struct Shadow {
    void (*deleter)(void*) = nullptr;
    void* context = nullptr;

    void free() const {
        if (deleter != nullptr) deleter(context);
    }
};

/// --fence: memory that ends, or begins, at an unmapped page. To map takes as long as ten launches, so what is freed in
/// a stream's order stays mapped for the next allocation on that stream.
class Fences {
public:
    struct Terms {
        Word alignment = least_alignment;
        bool is_captured = false;  ///< a graph may use it at any time, so it is never used again
        Shadow shadow{};
    };
    using Hold = std::shared_lock<std::shared_timed_mutex>;

    Fences(Process& process, FenceSide side) : process_(&process), side_(side) {}

    // fences.cpp
    /// In the current context. Nothing if memory is short.
    std::optional<Span> lend(const Driver& driver, Allocation tenant, const Terms& terms);
    /// For a free in the order of a stream: that of `trail_key`, or with 0 its own. The caller frees the shadow.
    Shadow take_back(Word start, Word trail_key, CallIndex freed_by, Place freed);
    /// For a free after which the GPU is done with it.
    void release(Word start, CallIndex freed_by, Place freed);
    void forget(Word context);
    /// The allocation at or near this address, also if it has been freed.
    [[nodiscard]] std::optional<Given> find(Word address) const;
    /// Whether all these bytes lie within one tensor.
    [[nodiscard]] bool has_range(Word address, std::uint64_t bytes) const;
    [[nodiscard]] Givens all() const;
    /// The current GPU may now use other GPUs' memory.
    void admit_peer(const Driver& driver);

    // gates.cpp
    /// While this is held, no pages move and no fence closes.
    Hold hold_in_place() { return Hold(in_place_); }
    /// A vendor's kernel may read past an end on purpose, so its allocations get a page there that it cannot write.
    HOT_PATH void open(const Invocation& launch, const Work& work);
    /// Before a user's kernel: takes such pages away again, and unmaps what has been freed.
    void close(const Invocation& launch, const Work& work, Givens& given);

    // room.cpp
    /// After the program has taken memory from the current GPU.
    void measure(const Driver& driver);
    /// What the program would have free without us.
    [[nodiscard]] std::uint64_t extra_bytes(Word context) const;
    /// Before PyTorch is asked for so much.
    void free_shadows_if_short(std::uint64_t bytes) {
        if (bytes > fits_everywhere_.load(std::memory_order_relaxed)) free_shadows_for(bytes);
    }
    /// After the driver has refused so much. Says whether it has given any memory back.
    bool make_room(const Driver& driver, std::uint64_t bytes);

private:
    struct Card;
    struct Fence {
        Pages pages;
        Word context = 0;
        Card* card = nullptr;
        std::pmr::map<const Trail*, std::uint64_t> vendors_work;  ///< the latest on each trail that may read past it
        Allocation tenant{};
        Span zones{};
        Shadow shadow{};
        bool is_captured = false;
        bool stays_open = false;  ///< a vendor's kernel in a graph uses it
        Word pool = 0;            ///< the key of the trail in whose pool it waits
        std::uint64_t freed_after_work = 0;
        std::uint64_t freed_as = 0;  ///< counts the frees
    };
    /// One context's GPU. All but `free` and `total` are bytes that we have mapped on it.
    struct Card {
        /// By trail and size, the oldest first.
        std::pmr::map<std::pair<Word, std::uint64_t>, std::pmr::deque<Fence*>> pools;
        std::vector<int> devices;  ///< its own, and then its peers
        Word spare_page = 0;
        std::uint64_t free = 0;
        std::uint64_t total = 0;
        std::uint64_t pooled = 0;
        std::uint64_t wasted = 0;
        std::uint64_t shadowed = 0;
        std::uint64_t lent = 0;
        std::uint64_t most_lent = 0;

        [[nodiscard]] std::uint64_t extra() const { return pooled + wasted + shadowed; }
        [[nodiscard]] std::uint64_t margin() const;
        [[nodiscard]] bool is_short_of(std::uint64_t bytes) const { return bytes + margin() > free + pooled; }
    };

    RARELY_CALLED void free_shadows_for(std::uint64_t bytes);

    // The lock is held for all of these.
    Card* card_of(const Driver& driver, Word context);
    RARELY_CALLED Card* add_card(const Driver& driver, Word context);
    RARELY_CALLED void open_page(const Driver& driver, Fence& fence);
    /// The fence whose pages, or the one on either side of them, hold this address.
    RARELY_CALLED Fence* search(Word address) const;
    /// Changes a fence, and its card's accounts with it.
    template <typename Change>
    void change(Fence& fence, Change make_change) {
        account(fence, ~std::uint64_t{0});
        make_change();
        account(fence, 1);
    }
    static void account(const Fence& fence, std::uint64_t sign);
    static Word shortcut_for(Word address) { return (address / page_bytes) + 1; }
    [[nodiscard]] static Given given_of(const Fence& fence);
    [[nodiscard]] Fence* fence_at(Word address) const;
    Fence* reuse(Card& card, Word trail_key, std::uint64_t bytes);
    RARELY_CALLED Fence* map_fence(const Driver& driver, Word context, Card& card, std::uint64_t bytes,
                                   std::uint64_t wanted);
    void quarantine(Fence& fence);
    bool trim_pools(Card& card, std::uint64_t finished_work);
    bool move_to_host(const Driver& driver, Word context, Card& card, std::uint64_t bytes);
    void measure(const Driver& driver, Card& card);
    [[nodiscard]] BESIDE_HOT_PATH bool has_finished(const Trail& trail, std::uint64_t work) const;
    [[nodiscard]] bool is_unused(const Fence& fence) const;
    /// The latest work up to which every stream but this one has finished.
    [[nodiscard]] std::uint64_t finished_work(Word but_trail_key) const;

    Process* process_;
    FenceSide side_;
    std::shared_timed_mutex in_place_;
    mutable std::mutex mutex_;
    std::pmr::unsynchronized_pool_resource nodes_{arena_resource()};
    mutable std::pmr::map<Word, Fence> fences_{&nodes_};  ///< by the start of their pages
    mutable FlatMap<Fence*> shortcuts_;                   ///< by the pages that were looked up; null if none is there
    std::pmr::map<Word, Card> cards_{&nodes_};
    std::vector<int> peers_;
    std::deque<Word> unmapped_;  ///< the oldest first
    std::uint64_t frees_ = 0;
    std::atomic<std::uint64_t> fits_everywhere_ = UINT64_MAX;  ///< a request that leaves no card short
};

}  // namespace cuwhy::tracer
