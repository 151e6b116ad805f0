#include "tracer/guard/zones.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

namespace cuwhy::tracer {
namespace {

template <typename... Values>
bool launch(const Driver& driver, Word kernel, unsigned blocks, Word stream, Values... values) {
    std::array<void*, sizeof...(Values)> parameters{&values...};
    return driver.launch(kernel, blocks, 1U, 1U, threads_per_block, 1U, 1U, 0U, stream, parameters.data(), nullptr) ==
           cu::success;
}

/// Calls `visit(spans, count)` for each kernel's worth. A span's serial is its position among the given.
template <typename Visit>
void each_batch(const Givens& given, Visit visit) {
    Spans spans;
    unsigned count = 0;
    for (std::uint32_t at = 0; at < given.size(); ++at) {
        if (given[at].zones.start == 0) continue;
        spans[count] = given[at].zones;
        spans[count].serial = at;
        if (++count == spans.size()) visit(spans, std::exchange(count, 0));
    }
    if (count > 0) visit(spans, count);
}

}  // namespace

void Zones::Unmap::operator()(ScanResults* results) const {
    munmap(results, sizeof(ScanResults));
}

Zones::Zones(const Driver& driver) : driver_(&driver) {
    // Our own memory stays readable when the context ends; shared, so that a fork does not move it from under the GPU.
    void* memory = mmap(nullptr, sizeof(ScanResults), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory != MAP_FAILED) results_.reset(static_cast<ScanResults*>(memory));
}

std::shared_ptr<Zones> Zones::create(const Driver& driver) {
    auto zones = std::make_shared<Zones>(driver);
    return zones->results_ && zones->set_up() ? zones : nullptr;
}

/// What this makes in the context goes when the context does.
bool Zones::set_up() {
    const Driver& driver = *driver_;
    Word module = 0;
    const bool is_ready =
        driver.load_module(&module, guard_ptx) == cu::success &&
        driver.get_function(&arm_kernel_, module, "cuwhy_arm") == cu::success &&
        driver.get_function(&scan_kernel_, module, "cuwhy_scan") == cu::success &&
        driver.get_function(&fill_kernel_, module, "cuwhy_fill") == cu::success &&
        driver.get_function(&check_kernel_, module, "cuwhy_check") == cu::success &&
        driver.make_stream(&own_stream_, api::stream_non_blocking) == cu::success &&
        driver.allocate(&table_, sizeof(Table)) == cu::success &&
        driver.fill(table_, 0U, sizeof(Table), own_stream_) == cu::success &&
        driver.register_host_memory(results_.get(), sizeof(ScanResults), api::host_memory_mapped) == cu::success &&
        driver.get_device_address(&results_device_address_, results_.get(), 0U) == cu::success;
    // A kernel's first launch can wait for the whole GPU, which is safest now.
    return is_ready && launch_arm(0, {}, own_stream_) && scan(own_stream_, 0, 0, 0) &&
           launch(driver, fill_kernel_, 1, own_stream_, Spans{}) &&
           launch(driver, check_kernel_, 1, own_stream_, Spans{}, table_, results_device_address_, Word{}) &&
           driver.wait_for_stream(own_stream_) == cu::success;
}

bool Zones::launch_arm(std::uint32_t slot, const Span& span, Word stream) {
    return launch(*driver_, arm_kernel_, 1, stream, table_ + offsetof(Table, slots) + (slot * sizeof(Slot)), span);
}

std::optional<std::uint32_t> Zones::arm(const Span& span, Word stream) {
    std::unique_lock lock(mutex_);
    std::erase_if(deferred_slots_, [&](const auto& deferred) {
        return deferred.second.trail->has_passed(deferred.second.work) && free_slots_.insert(deferred.first).second;
    });
    if (free_slots_.empty() && slots_used_ == std::tuple_size_v<decltype(Table::slots)>) return std::nullopt;
    const std::uint32_t slot = free_slots_.empty() ? slots_used_++ : free_slots_.extract(free_slots_.begin()).value();
    lock.unlock();
    if (launch_arm(slot, span, stream)) return slot;
    release(slot);
    return std::nullopt;
}

void Zones::disarm(std::uint32_t slot, Word stream) {
    launch_arm(slot, {}, stream);
}

void Zones::release(std::uint32_t slot, Milestone after) {
    const std::lock_guard lock(mutex_);
    if (after.trail != nullptr) return void(deferred_slots_.emplace_back(slot, after));
    free_slots_.insert(slot);
    // Scans cover the slots up to the last one in use.
    while (slots_used_ > 0 && free_slots_.erase(slots_used_ - 1) != 0) --slots_used_;
}

bool Zones::scan(Word stream, std::uint64_t work, Word breadcrumb, std::uint32_t bit, unsigned least_blocks) {
    const std::uint32_t count = slots_used_;
    const unsigned blocks =
        std::max(least_blocks, ((count * threads_per_slot) + threads_per_block - 1) / threads_per_block);
    return launch(*driver_, scan_kernel_, blocks, stream, table_, results_device_address_, work, breadcrumb, count,
                  bit);
}

void Zones::fill(const Givens& given, Word stream) {
    each_batch(given,
               [&](const Spans& spans, unsigned count) { launch(*driver_, fill_kernel_, count, stream, spans); });
}

void Zones::check(const Givens& given, Word stream, std::uint64_t work) {
    each_batch(given, [&](const Spans& spans, unsigned count) {
        launch(*driver_, check_kernel_, count, stream, spans, table_, results_device_address_, work);
    });
}

void Zones::mark_begun(Word stream, unsigned lane, std::uint32_t number) {
    const Word breadcrumb = results_device_address_ + offsetof(ScanResults, begun) + (lane * sizeof(std::uint32_t));
    launch(*driver_, scan_kernel_, 1, stream, table_, results_device_address_, Word{number}, breadcrumb, 0U, 0U);
}

std::vector<std::uint32_t> Zones::begun() const {
    std::vector<std::uint32_t> numbers;
    for (std::uint32_t& number : results_->begun) numbers.push_back(std::atomic_ref(number));
    std::erase(numbers, 0U);
    return numbers;
}

bool Zones::has_new_hits() const {
    return std::atomic_ref(results_->has_hits).load(std::memory_order_relaxed) != 0;
}

std::vector<Hit> Zones::take_hits() {
    std::atomic_ref(results_->has_hits) = 0;
    std::vector<Hit> hits;
    for (Hit& hit : results_->hits) {
        if (std::atomic_ref(hit.work) == 0) continue;
        hits.push_back(hit);
        std::atomic_ref(hit.work) = 0;
    }
    return hits;
}

}  // namespace cuwhy::tracer
