// Fences cost memory. They take only what the program leaves, and give it back when the program wants it.
#include "tracer/fence/fences.hpp"

namespace cuwhy::tracer {
namespace {

/// Of the card, the share that new fences leave free, and also the most that they may waste on rounding.
constexpr std::uint64_t eighths = 8;

}  // namespace

/// `sign` is 1, or -1 as unsigned arithmetic has it.
void Fences::account(const Fence& fence, std::uint64_t sign) {
    if (!fence.pages.is_mapped() || fence.pages.is_on_host()) return;
    Card& card = *fence.card;
    if (fence.pool != 0) return void(card.pooled += sign * fence.pages.bytes());
    const std::uint64_t used = fence.tenant.is_freed ? 0 : fence.tenant.bytes;
    card.lent += sign * fence.pages.bytes();
    card.wasted += sign * (fence.pages.bytes() - used);
    if (fence.shadow.deleter != nullptr) card.shadowed += sign * used;
    card.most_lent = std::max(card.most_lent, card.lent);
}

std::uint64_t Fences::Card::margin() const {
    return total / (2 * eighths);
}

void Fences::measure(const Driver& driver, Card& card) {
    const BesideCaptures beside(driver);
    driver.get_memory_left(&card.free, &card.total);
    std::uint64_t least = UINT64_MAX;
    for (const auto& [context, one] : cards_) least = std::min(least, one.free - std::min(one.free, one.margin()));
    fits_everywhere_ = least;
}

void Fences::measure(const Driver& driver) {
    const std::lock_guard lock(mutex_);
    if (const auto card = cards_.find(driver.current_context()); card != cards_.end()) measure(driver, card->second);
}

std::uint64_t Fences::extra_bytes(Word context) const {
    const std::lock_guard lock(mutex_);
    const auto card = cards_.find(context);
    return card != cards_.end() ? card->second.extra() : 0;
}

bool Fences::trim_pools(Card& card, std::uint64_t finished_work) {
    bool has_trimmed = false;
    for (auto& [key, pool] : card.pools) {
        for (; !pool.empty() && pool.front()->freed_after_work <= finished_work; has_trimmed = true)
            quarantine(*pool.front());
    }
    return has_trimmed;
}

Fences::Fence* Fences::map_fence(const Driver& driver, Word context, Card& card, std::uint64_t bytes,
                                 std::uint64_t wanted) {
    constexpr std::uint64_t always_pooled = std::uint64_t{1} << 30U;
    const auto has_room = [&] { return card.free >= bytes + (card.total / eighths); };
    if (card.wasted + bytes - wanted > card.total / eighths) return nullptr;
    const BesideCaptures beside(driver);
    if (process_->captures == 0 && (!has_room() || card.pooled > always_pooled + (2 * card.most_lent)))
        trim_pools(card, finished_work(0));
    if (!has_room()) return nullptr;
    const auto pages = Pages::map(driver, bytes, card.devices);
    measure(driver, card);
    if (!pages) return nullptr;
    Fence fresh{*pages, context, &card, decltype(Fence::vendors_work)(&nodes_)};
    Fence& fence = fences_.try_emplace(pages->start(), std::move(fresh)).first->second;
    for (Word page = pages->start() - page_bytes; page <= pages->start() + bytes; page += page_bytes)
        shortcuts_.erase(shortcut_for(page));
    account(fence, 1);
    return &fence;
}

void Fences::free_shadows_for(std::uint64_t bytes) {
    const Driver* driver = process_->driver;
    const Word context = driver != nullptr ? driver->current_context() : 0;
    std::unique_lock lock(mutex_);
    const auto found = cards_.find(context);
    if (found == cards_.end()) return;
    const Card& card = found->second;
    // A request that nothing could satisfy should cost nothing.
    if (!card.is_short_of(bytes) || card.shadowed == 0 ||
        bytes > card.free + card.extra() + process_->reserved_by_pytorch)
        return;
    std::vector<Shadow> shadows;
    for (auto& entry : fences_) {
        Fence& fence = entry.second;
        if (fence.context != context || fence.shadow.deleter == nullptr) continue;
        change(fence, [&] { shadows.push_back(std::exchange(fence.shadow, {})); });
        process_->driver_memory.add(fence.tenant.start, context, fence.tenant.bytes, fence.tenant.made);
    }
    lock.unlock();
    std::atomic_ref(process_->record->fence.uncounted) += shadows.size();
    for (const Shadow& shadow : shadows) shadow.free();
}

/// The smallest go first: they waste the most, and are the least slowed down there.
bool Fences::move_to_host(const Driver& driver, Word context, Card& card, std::uint64_t bytes) {
    constexpr std::uint64_t margin = std::uint64_t{64} << 20U;
    if (card.extra() == 0 || bytes > card.free + card.extra()) return false;
    const std::uint64_t goal = std::min(std::max(bytes, card.free) - card.free + margin, card.extra());
    std::vector<Fence*> fences;
    for (auto& [start, fence] : fences_) {
        // To move a large one that has no shadow would only slow the program down.
        const bool is_worth_it =
            fence.shadow.deleter != nullptr || fence.tenant.is_freed || fence.pages.bytes() <= margin;
        if (fence.context == context && fence.pages.is_mapped() && !fence.pages.is_on_host() && is_worth_it)
            fences.push_back(&fence);
    }
    std::ranges::sort(fences, {}, [](const Fence* fence) { return fence->tenant.bytes; });
    std::uint64_t moved = 0;
    for (Fence* fence : fences) {
        if (moved >= goal) break;
        change(*fence, [&] { fence->pages.move_to_host(fence->zones, Invocation::legacy_stream, card.devices); });
        if (!fence->pages.is_on_host()) break;
        moved += fence->pages.bytes();
        std::atomic_ref(process_->record->fence.moved_to_host)++;
    }
    measure(driver, card);
    return moved > 0;
}

bool Fences::make_room(const Driver& driver, std::uint64_t bytes) {
    const Word context = driver.current_context();
    if (extra_bytes(context) == 0) return false;
    const std::unique_lock alone(in_place_, std::chrono::seconds(10));
    if (!alone || driver.wait_for_context() != cu::success) return false;
    const std::lock_guard lock(mutex_);
    Card& card = cards_.at(context);
    const bool has_trimmed = trim_pools(card, UINT64_MAX);
    measure(driver, card);
    return has_trimmed || move_to_host(driver, context, card, bytes);
}

}  // namespace cuwhy::tracer
