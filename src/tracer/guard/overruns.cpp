// From the scans' hits to events. Whatever damaged a slot's zone is followed by a scan, which is the first on its
// stream to see the damage. So each stream has at most one suspect, and the culprit is among them.
#include <thread>

#include "base/clock.hpp"
#include "base/ranges.hpp"
#include "tracer/guard/guard.hpp"
#include "tracer/suspects.hpp"

namespace cuwhy::tracer {
namespace {

struct Overrun {
    Allocation allocation;
    std::int64_t first_byte = 0;
    std::int64_t last_byte = 0;
    bool was_read = false;
    bool are_suspects_known = true;
};

Overrun overrun_of(const Hit& hit, Allocation allocation) {
    const auto offset_of = [&](std::uint32_t position) {
        return std::int64_t{position} - std::int64_t{zone_bytes} +
               (position < zone_bytes ? 0 : std::int64_t(hit.bytes));
    };
    allocation.bytes = hit.bytes;
    return {std::move(allocation), offset_of(hit.first), offset_of(hit.last)};
}

/// The process's lock is held.
void record_overrun(Process& process, const Overrun& overrun, const std::vector<const Work*>& suspects) {
    const Kernel* kernel = suspects.empty() ? nullptr : suspects.front()->kernel.get();
    const std::uint64_t key = ~std::hash<std::string_view>()(kernel != nullptr ? std::string_view(kernel->name) : "");
    if (process.repeat_event(key) != nullptr) return;
    const auto event = std::make_unique<Event>();
    event->object = ObjectKind::memory;
    event->object_bytes = overrun.allocation.bytes;
    event->first_byte = overrun.first_byte;
    event->last_byte = overrun.last_byte;
    event->was_read = overrun.was_read ? 1 : 0;
    event->made_by = overrun.allocation.made_by;
    write_place(event->made, overrun.allocation.made);
    event->suspects_were_running = overrun.are_suspects_known ? 1 : 0;
    write_suspects(process, *event, suspects, false);
    process.add_event(key, *event);
}

/// Gives the other streams' running work time to reach its scan, and returns those where it did not.
std::vector<Milestone> await_other_streams(Process& process, const Driver& driver) {
    std::vector<Milestone> busy;
    std::size_t streams = 0;
    process.breadcrumbs.each([&](const Trail& trail) {
        ++streams;
        if (const std::uint64_t finished = trail.finished(); finished < trail.last_marked)
            busy.push_back({&trail, finished});
    });
    if (streams < 2) return {};
    const Deadline deadline = after_seconds(2);
    std::erase_if(busy, [&](const Milestone& one) {
        return one.trail->await(driver, one.work + 1, seconds_between(Clock::now(), deadline));
    });
    return busy;
}

}  // namespace

/// The driver knows only the framework's whole segment, so it lets a copy leave a tensor.
void Guard::check_copy(const Invocation& call) {
    for (const char role : call.bytes != 0 && tensors_.is_in_use() ? std::string_view("DR") : "") {
        const Word address = call.role(role);
        const auto given = address != 0 ? find_given(address) : std::nullopt;
        if (!given || given->allocation.is_freed || !given->allocation.holds(address) ||
            given->allocation.holds(address, call.bytes))
            continue;
        const Allocation& tensor = given->allocation;
        const Work copy{.call = call.hook.call, .place = process_->places.here()};
        const std::lock_guard lock(process_->mutex);
        record_overrun(*process_,
                       {tensor, static_cast<std::int64_t>(tensor.bytes),
                        static_cast<std::int64_t>(address - tensor.start + call.bytes - 1), role == 'R'},
                       {&copy});
    }
}

void Guard::collect_overruns() {
    {
        const std::lock_guard lock(mutex_);
        if (std::ranges::none_of(zones_, [](const auto& one) { return one.second && one.second->has_new_hits(); }))
            return;
    }
    end_all_series();
    const std::lock_guard only_one(collecting_);
    for (const auto& zones : all_zones()) {
        if (zones->has_new_hits()) collect_from(*zones);
    }
}

void Guard::collect_from(Zones& zones) {
    std::vector<Hit> hits = zones.take_hits();
    const std::uint64_t latest_work = process_->work.latest();
    std::vector<Milestone> undecided;
    const auto is_new_in_slot = [&](const Hit& hit) {
        return hit.is_slot != 0 && !reported_serials_.contains(hit.serial);
    };
    if (std::ranges::any_of(hits, is_new_in_slot)) {
        undecided = await_other_streams(*process_, zones.driver());
        std::this_thread::sleep_for(std::chrono::milliseconds(5));  // for the scan to end
        append(hits, zones.take_hits());
    }
    // A long overrun runs on through its neighbours' front zones, so one whose front is whole is where it began.
    std::ranges::sort(hits, {}, [](const Hit& hit) { return std::pair(hit.work, hit.first < zone_bytes); });
    for (const Hit& first : hits) {
        if (first.is_slot == 0) record_span_hit(first);
        if (first.is_slot == 0 || !reported_serials_.insert(first.serial).second) continue;
        std::vector<Hit> slot_hits;
        std::ranges::copy_if(hits, std::back_inserter(slot_hits), [&](const Hit& hit) {
            const bool is_in_time = hit.work <= latest_work || hit.work >= captured_bit || first.work > latest_work;
            return hit.is_slot != 0 && hit.serial == first.serial && is_in_time;
        });
        record_slot_hits(slot_hits, undecided, latest_work);
    }
}

/// The process's lock is held.
const Work* Guard::work_of(const Hit& hit) const {
    if (hit.work < captured_bit) return process_->work.find(hit.work);
    return hit.work - captured_bit < captured_.size() ? &captured_[hit.work - captured_bit] : nullptr;
}

void Guard::record_span_hit(const Hit& hit) {
    const std::lock_guard lock(process_->mutex);
    const Work* work = work_of(hit);
    const bool is_known = work != nullptr && work->given && hit.serial < work->given->size();
    Overrun overrun = overrun_of(hit, is_known ? (*work->given)[hit.serial].allocation : Allocation{});
    overrun.are_suspects_known = is_known;
    record_overrun(*process_, overrun, std::vector<const Work*>(is_known ? 1 : 0, work));
}

void Guard::record_slot_hits(const std::vector<Hit>& hits, const std::vector<Milestone>& undecided,
                             std::uint64_t latest_work) {
    Overrun overrun = overrun_of(hits.front(), blocks_.with_serial(hits.front().serial).value_or(Allocation{}));
    const std::lock_guard lock(process_->mutex);
    const WorkLog& log = process_->work;
    std::vector<const Work*> suspects;
    suspects.reserve(hits.size() + undecided.size());
    for (const Hit& hit : hits) suspects.push_back(work_of(hit));
    overrun.are_suspects_known = std::erase(suspects, nullptr) == 0;
    for (const auto& [trail, finished] : undecided) {
        const Work* running = log.first_on_trail_after(trail, finished);
        const auto is_on_trail = [on = trail](const Work* work) { return work->trail == on; };
        if (running != nullptr && running->is_scanned && running->number <= latest_work &&
            std::ranges::none_of(suspects, is_on_trail))
            suspects.push_back(running);
    }
    if (const Work* seer = log.find(hits.front().work))
        append(suspects, log.unordered_with(*seer, process_->contexts_share_memory));
    // A graph's own scans tell its kernel. Without a graph among the suspects, they only saw an earlier launch's
    // damage.
    const bool is_graphs =
        std::ranges::all_of(suspects, [](const Work* work) { return work->is_captured || work->graph != 0; });
    const bool has_kernel = std::ranges::any_of(suspects, &Work::is_captured);
    std::erase_if(suspects, [&](const Work* work) {
        return calls[work->call].releases() || (is_graphs && has_kernel ? work->graph != 0 : work->is_captured);
    });
    // In a segment's zone, the tensor that lies there is the allocation that the user knows.
    const Givens* given = suspects.size() == 1 ? suspects.front()->given.get() : nullptr;
    for (const Given& one : given != nullptr ? std::span(*given) : std::span<const Given>()) {
        if (one.allocation.start == overrun.allocation.start && overrun.last_byte < 0)
            overrun.allocation = one.allocation;
    }
    record_overrun(*process_, overrun, suspects);
}

}  // namespace cuwhy::tracer
