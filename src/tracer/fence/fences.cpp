#include "tracer/fence/fences.hpp"

#include "base/ranges.hpp"

namespace cuwhy::tracer {
namespace {

Word trail_key_of(Word context, Word stream) {
    return stream == Invocation::legacy_stream ? context : stream;
}

Span place_within(const Pages& pages, std::uint64_t bytes, Word alignment, FenceSide side) {
    if (side == FenceSide::before) return {pages.start(), pages.start() + bytes, 0, 0, zone_bytes};
    const std::uint64_t aligned = round_up(bytes, alignment);
    const Word start = pages.start() + pages.bytes() - aligned;
    return {start, start + bytes, 0, zone_bytes, static_cast<std::uint16_t>(aligned - bytes)};
}

}  // namespace

Fences::Card* Fences::card_of(const Driver& driver, Word context) {
    const auto known = cards_.find(context);
    return known != cards_.end() ? &known->second : add_card(driver, context);
}

Fences::Card* Fences::add_card(const Driver& driver, Word context) {
    int device = 0;
    if (context == 0 || driver.get_device(&device) != cu::success) return nullptr;
    Card& card = cards_.emplace(context, Card{decltype(Card::pools)(&nodes_), {device}}).first->second;
    std::ranges::remove_copy(peers_, std::back_inserter(card.devices), device);
    measure(driver, card);
    return &card;
}

void Fences::admit_peer(const Driver& driver) {
    int peer = 0;
    const std::lock_guard lock(mutex_);
    if (driver.get_device(&peer) != cu::success || holds(peers_, peer)) return;
    peers_.push_back(peer);
    for (auto& [context, card] : cards_) {
        if (!holds(card.devices, peer)) card.devices.push_back(peer);
    }
    for (const auto& [start, fence] : fences_) fence.pages.admit(fence.card->devices);
}

bool Fences::has_finished(const Trail& trail, std::uint64_t work) const {
    if (trail.has_passed(work)) return true;
    const std::lock_guard lock(process_->mutex);
    return process_->work.was_awaited(trail.context, trail.key, work);
}

std::uint64_t Fences::finished_work(Word but_trail_key) const {
    std::uint64_t finished = UINT64_MAX;
    process_->breadcrumbs.each([&](const Trail& trail) {
        if (trail.key != but_trail_key && !has_finished(trail, trail.last_launch))
            finished = std::min(finished, trail.finished());
    });
    return finished;
}

Fences::Fence* Fences::reuse(Card& card, Word trail_key, std::uint64_t bytes) {
    // So that a pointer which is used just after its free does not find a new tenant there.
    constexpr std::uint64_t frees_in_quarantine = 16;
    const auto pool = card.pools.find({trail_key, bytes});
    if (pool == card.pools.end() || pool->second.empty()) return nullptr;
    Fence* oldest = pool->second.front();
    if (frees_ - oldest->freed_as < frees_in_quarantine || finished_work(trail_key) < oldest->freed_after_work)
        return nullptr;
    pool->second.pop_front();
    if (!pool->second.empty()) prefetch(*pool->second.front());
    return oldest;
}

std::optional<Span> Fences::lend(const Driver& driver, Allocation tenant, const Terms& terms) {
    const Word context = driver.current_context();
    const std::uint64_t bytes = round_up(round_up(tenant.bytes, terms.alignment) + zone_bytes, page_bytes);
    const std::lock_guard lock(mutex_);
    // A thread's own stream cannot be told from another's where the memory is freed.
    Card* card = tenant.stream != Invocation::thread_stream ? card_of(driver, context) : nullptr;
    if (card == nullptr || (terms.shadow.deleter != nullptr && card->is_short_of(tenant.bytes))) return std::nullopt;
    const bool may_reuse = tenant.stream != 0 && !terms.is_captured;
    Fence* fence = may_reuse ? reuse(*card, trail_key_of(context, tenant.stream), bytes) : nullptr;
    if (fence == nullptr) fence = map_fence(driver, context, *card, bytes, tenant.bytes);
    if (fence == nullptr) return std::nullopt;
    change(*fence, [&] {
        fence->zones = place_within(fence->pages, tenant.bytes, terms.alignment, side_);
        fence->tenant = std::move(tenant);
        fence->tenant.start = fence->zones.start;
        fence->shadow = terms.shadow;
        fence->is_captured = terms.is_captured;
        fence->pool = 0;
    });
    std::atomic_ref(process_->record->fence.fenced)++;
    return fence->zones;
}

Fences::Fence* Fences::search(Word address) const {
    constexpr std::size_t most_shortcuts = 16384;
    const Word page = address / page_bytes * page_bytes;
    const auto found = entry_before(fences_, page + page_bytes);
    const bool is_there = found != fences_.end() && page <= found->first + found->second.pages.bytes();
    if (shortcuts_.size() == most_shortcuts) shortcuts_.clear();
    return shortcuts_[shortcut_for(address)] = is_there ? &found->second : nullptr;
}

Fences::Fence* Fences::fence_at(Word address) const {
    Fence* const* known = shortcuts_.find(shortcut_for(address));
    Fence* fence = known != nullptr ? *known : search(address);
    if (fence == nullptr) return nullptr;
    prefetch(*fence);
    return fence->tenant.is_near(address) ? fence : nullptr;
}

bool Fences::has_range(Word address, std::uint64_t bytes) const {
    const std::lock_guard lock(mutex_);
    const Fence* fence = fence_at(address);
    return fence != nullptr && fence->tenant.made_by == 0 && !fence->tenant.is_freed &&
           fence->tenant.holds(address, bytes);
}

Shadow Fences::take_back(Word start, Word trail_key, CallIndex freed_by, Place freed) {
    const std::lock_guard lock(mutex_);
    Fence* fence = fence_at(start);
    if (fence == nullptr || fence->tenant.start != start || fence->tenant.is_freed) return {};
    const Shadow shadow = fence->shadow;
    if (shadow.deleter == nullptr) process_->driver_memory.remove(start);
    change(*fence, [&] {
        fence->shadow = {};
        fence->tenant.is_freed = true;
        fence->tenant.freed_by = freed_by;
        fence->tenant.freed = std::move(freed);
        if (fence->is_captured) return;
        fence->pool = trail_key != 0 ? trail_key : trail_key_of(fence->context, fence->tenant.stream);
        // No stream has this key, so it is only ever trimmed.
        if (fence->pages.is_on_host()) fence->pool = UINT64_MAX;
        fence->card->pools[{fence->pool, fence->pages.bytes()}].push_back(fence);
    });
    fence->freed_as = ++frees_;
    fence->freed_after_work = process_->work.latest();
    return shadow;
}

void Fences::quarantine(Fence& fence) {
    constexpr std::size_t most_unmapped = 1024;
    if (fence.pool != 0) {
        auto& pool = fence.card->pools[{fence.pool, fence.pages.bytes()}];
        pool.erase(std::ranges::find(pool, &fence));
    }
    if (!fence.pages.is_on_host()) fence.card->free += fence.pages.bytes();
    change(fence, [&] {
        fence.pool = 0;
        fence.pages.unmap();
    });
    unmapped_.push_back(fence.pages.start());
    if (unmapped_.size() <= most_unmapped) return;
    fences_.extract(unmapped_.front()).mapped().pages.give_up();
    unmapped_.pop_front();
    shortcuts_.clear();
}

void Fences::release(Word start, CallIndex freed_by, Place freed) {
    const std::lock_guard lock(mutex_);
    Fence* fence = fence_at(start);
    if (fence == nullptr || fence->tenant.is_freed) return;
    quarantine(*fence);
    fence->tenant.is_freed = true;
    fence->tenant.freed_by = freed_by;
    fence->tenant.freed = std::move(freed);
}

void Fences::forget(Word context) {
    const std::lock_guard lock(mutex_);
    std::vector<Fence*> ended;
    for (auto& [start, fence] : fences_) {
        // Stream-ordered memory is the device's, and outlives the context.
        const bool lives_on =
            calls[fence.tenant.made_by].effect == Effect::allocate_in_stream && !fence.tenant.is_freed;
        if (fence.context == context && fence.pages.is_mapped() && !lives_on) ended.push_back(&fence);
    }
    for (Fence* fence : ended) {
        quarantine(*fence);
        fence->tenant.is_freed = true;
    }
}

Given Fences::given_of(const Fence& fence) {
    // One with no stream has a slot.
    const bool needs_filling = fence.tenant.stream != 0 && !fence.tenant.is_freed;
    return {fence.tenant, needs_filling ? fence.zones : Span{}, fence.pages.reach(), !fence.pages.is_mapped(),
            fence.pages.is_open()};
}

std::optional<Given> Fences::find(Word address) const {
    const std::lock_guard lock(mutex_);
    const Fence* fence = fence_at(address);
    return fence != nullptr ? std::optional(given_of(*fence)) : std::nullopt;
}

Givens Fences::all() const {
    const std::lock_guard lock(mutex_);
    Givens all;
    for (const auto& [start, fence] : fences_) all.push_back(given_of(fence));
    return all;
}

}  // namespace cuwhy::tracer
