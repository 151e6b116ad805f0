#include "tracer/breadcrumbs.hpp"

#include <sys/mman.h>

#include <thread>

#include "base/clock.hpp"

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
    constexpr std::int64_t nanoseconds_for_each = 4'000'000;
    constexpr std::int64_t credit = 500 * nanoseconds_for_each;
    const std::int64_t time = coarse_time(CLOCK_MONOTONIC_COARSE);
    if (credit_spent_until > time + credit && unmarked < most_unmarked) return false;
    credit_spent_until = std::min(std::max(credit_spent_until, time), time + credit) + nanoseconds_for_each;
    return true;
}

std::uint64_t Trail::finished() const {
    const std::int64_t at_fault = frozen;
    const std::uint32_t low_half = at_fault >= 0        ? static_cast<std::uint32_t>(at_fault)
                                   : reached != nullptr ? std::atomic_ref(*reached).load()
                                                        : 0;
    const std::uint64_t latest = last_launch;
    return low_half == 0 ? 0 : latest - (static_cast<std::uint32_t>(latest) - low_half);
}

bool Trail::await(const Driver& driver, std::uint64_t work, double seconds) const {
    constexpr unsigned spins_between_checks = 1000;
    const Deadline deadline = after_seconds(seconds);
    for (unsigned spin = 1; !has_passed(work); ++spin) {
        std::this_thread::yield();
        if (spin % spins_between_checks != 0) continue;
        const BesideCaptures beside(driver);
        std::size_t bytes = 0;
        if (frozen >= 0 || Clock::now() > deadline || is_sticky(driver.get_memory_left(&bytes, &bytes))) return false;
    }
    return true;
}

void Breadcrumbs::map_page(const Driver& driver, Page& page) {
    constexpr std::size_t bytes = slots_in_a_page * sizeof(std::uint32_t);
    // Our own memory stays readable after a fault; shared, so that a fork does not move it from under the GPU.
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return;
    const BesideCaptures beside(driver);
    if (driver.register_host_memory(memory, bytes, api::host_memory_mapped) == cu::success &&
        driver.get_device_address(&page.device_address, memory, 0U) == cu::success)
        page.slots = static_cast<std::uint32_t*>(memory);
}

Trail& Breadcrumbs::trail(const Driver& driver, Word context, Word stream, Word key) {
    if (latest_trail.owner == this && latest_trail.key == key && latest_trail.generation == generation_)
        return *latest_trail.trail;
    return find_trail(driver, context, stream, key);
}

Trail& Breadcrumbs::find_trail(const Driver& driver, Word context, Word stream, Word key) {
    const std::lock_guard lock(mutex_);
    if (context == 0 || (trails_.size() == most_trails && !pages_.contains(context))) return spare_;
    const auto [entry, is_new] = pages_.try_emplace(context);
    Page& page = entry->second;
    if (is_new) map_page(driver, page);
    if (!page.trails.contains(key)) {
        if (page.slots == nullptr || page.used == slots_in_a_page || trails_.size() == most_trails) return spare_;
        Trail& fresh = *(page.trails[key] = &trails_.emplace_back());
        in_use_.push_back(&fresh);
        fresh.context = context;
        fresh.stream = stream;
        fresh.key = key;
        fresh.index = static_cast<unsigned>(page.used);
        fresh.reached = page.slots + page.used;
        fresh.device_address = page.device_address + (page.used++ * sizeof(std::uint32_t));
    }
    latest_trail = {this, generation_, key, page.trails[key]};
    return *latest_trail.trail;
}

void Breadcrumbs::forget(Word context) {
    const std::lock_guard lock(mutex_);
    pages_.erase(context);
    std::erase_if(in_use_, [&](const Trail* trail) { return trail->context == context; });
    ++generation_;
}

void Breadcrumbs::freeze() {
    each([](Trail& trail) {
        if (trail.frozen < 0) trail.frozen = std::atomic_ref(*trail.reached).load();
    });
}

}  // namespace cuwhy::tracer
