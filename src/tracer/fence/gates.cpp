// What a fence lets through depends on whose kernel is about to run.
#include "tracer/fence/fences.hpp"
#include "tracer/guard/arguments.hpp"
#include "tracer/guard/guard.hpp"
#include "tracer/marks.hpp"

namespace cuwhy::tracer {

void Fences::open_page(const Driver& driver, Fence& fence) {
    const BesideCaptures beside(driver);
    Card& card = *fence.card;
    if (card.spare_page == 0)
        card.spare_page = make_memory(driver, page_bytes, {api::location_device, card.devices.front()});
    fence.pages.open(card.spare_page, side_, card.devices.front());
}

void Fences::open(const Invocation& launch, const Work& work) {
    const auto pointers = pointers_in(launch);
    if (!pointers) return;
    const Trail& trail = trail_of(launch, work.context);
    const std::uint64_t number = process_->work.latest() + 1;
    const std::lock_guard lock(mutex_);
    const auto open_one = [&](Fence* fence) {
        if (fence == nullptr || !fence->pages.is_mapped() || fence->context != work.context) return;
        fence->stays_open = fence->stays_open || work.is_captured;
        if (!work.is_captured) fence->vendors_work[&trail] = number;
        if (!fence->pages.is_open()) open_page(launch.driver, *fence);
    };
    for (const Pointer& pointer : *pointers) shortcuts_.prefetch(shortcut_for(pointer.address));
    for (const Pointer& pointer : *pointers) open_one(fence_at(pointer.address));
}

/// Whether the GPU is done with its pages if it is freed, and else with its open page.
bool Fences::is_unused(const Fence& fence) const {
    if (fence.pool != 0) return finished_work(0) >= fence.freed_after_work;
    return std::ranges::all_of(fence.vendors_work,
                               [&](const auto& one) { return has_finished(*one.first, one.second); });
}

void Fences::close(const Invocation& launch, const Work& work, Givens& given) {
    constexpr double patience_seconds = 2;
    const auto is_in_the_way = [](const Given& one) {
        return one.allocation.is_freed ? !one.is_unmapped : one.is_open;
    };
    if (std::ranges::none_of(given, is_in_the_way)) return;
    std::unique_lock lock(mutex_);
    const bool must_wait = !work.is_captured && std::ranges::any_of(given, [&](const Given& one) {
        const Fence* fence = is_in_the_way(one) ? fence_at(one.allocation.start) : nullptr;
        return fence != nullptr && !is_unused(*fence);
    });
    lock.unlock();
    // Other streams are not waited for, since they may be waiting for this launch.
    if (must_wait) {
        launch.process.guard->end_all_series();
        mark_stream(launch, work.context);
        const Trail& trail = trail_of(launch, work.context);
        trail.await(launch.driver, trail.last_marked, patience_seconds);
    }
    const std::unique_lock alone(in_place_, std::chrono::milliseconds(100));
    lock.lock();
    const BesideCaptures beside(launch.driver);
    bool is_left_open = false;
    for (Given& one : given) {
        Fence* fence = is_in_the_way(one) ? fence_at(one.allocation.start) : nullptr;
        if (fence == nullptr) continue;
        const bool is_idle = alone && is_unused(*fence);
        if (is_idle && fence->pool != 0) quarantine(*fence);
        if (is_idle && !fence->stays_open) fence->pages.close();
        one.is_unmapped = !fence->pages.is_mapped();
        is_left_open = is_left_open || fence->pages.is_open();
    }
    if (is_left_open) std::atomic_ref(process_->record->fence.left_open)++;
}

}  // namespace cuwhy::tracer
