#include "tracer/breadcrumbs.hpp"

#include <sys/mman.h>

#include "base/clock.hpp"
#include "tracer/journal.hpp"

namespace cuwhy::tracer {
namespace {

constexpr std::size_t slots_in_a_page = 1024;
constexpr std::size_t most_trails = 65536;

struct LatestTrail {
    const Breadcrumbs* owner;
    std::uint64_t generation;
    Word key;
    Trail* trail;
};
constinit thread_local LatestTrail latest_trail __attribute__((tls_model("initial-exec"))){};

}  // namespace

bool Trail::is_due() {
    constexpr unsigned most_unmarked = 64;
    constexpr std::int64_t nanoseconds_for_each = 1'000'000;
    constexpr std::int64_t credit = 500 * nanoseconds_for_each;
    const std::int64_t time = coarse_time(CLOCK_MONOTONIC_COARSE);
    if (credit_spent_until > time + credit && unmarked < most_unmarked) return false;
    credit_spent_until = std::min(std::max(credit_spent_until, time), time + credit) + nanoseconds_for_each;
    return true;
}

bool Trail::has_passed(std::uint64_t work) const {
    return tracer::has_passed(std::atomic_ref(*reached), work);
}

void Breadcrumbs::map_page(const Driver& driver, Page& page) {
    constexpr std::size_t bytes = slots_in_a_page * sizeof(std::uint32_t);
    // Our own memory stays readable after a fault; shared, so that a fork does not move it from under the GPU.
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return;
    // Otherwise this would spoil another thread's graph capture.
    int mode = api::capture_mode_relaxed;
    driver.exchange_capture_mode(&mode);
    if (driver.register_host_memory(memory, bytes, api::host_memory_mapped) == cu::success &&
        driver.get_device_address(&page.device_address, memory, 0U) == cu::success)
        page.slots = static_cast<std::uint32_t*>(memory);
    driver.exchange_capture_mode(&mode);
}

Trail& Breadcrumbs::trail(const Driver& driver, Word context, Word key) {
    if (latest_trail.owner == this && latest_trail.key == key && latest_trail.generation == generation_)
        return *latest_trail.trail;
    const std::lock_guard lock(mutex_);
    if (context == 0 || (trails_.size() == most_trails && !pages_.contains(context))) return spare_;
    const auto [entry, is_new] = pages_.try_emplace(context);
    Page& page = entry->second;
    if (is_new) map_page(driver, page);
    if (!page.trails.contains(key)) {
        if (page.slots == nullptr || page.used == slots_in_a_page || trails_.size() == most_trails) return spare_;
        Trail& fresh = *(page.trails[key] = &trails_.emplace_back());
        fresh.reached = page.slots + page.used;
        fresh.device_address = page.device_address + (page.used++ * sizeof(std::uint32_t));
    }
    latest_trail = {this, generation_, key, page.trails[key]};
    return *latest_trail.trail;
}

void Breadcrumbs::forget(Word context) {
    const std::lock_guard lock(mutex_);
    pages_.erase(context);
    ++generation_;
}

}  // namespace cuwhy::tracer
