// The zones' kernels around the program's own.
#include "base/ranges.hpp"
#include "tracer/guard/arguments.hpp"
#include "tracer/guard/guard.hpp"
#include "tracer/marks.hpp"

namespace cuwhy::tracer {
namespace {

/// With a core dump armed, a stray write whose thread has ended stops only its own SM, and only when that gets more
/// work. A scan of so many blocks reaches every SM, and so holds back the breadcrumb and the end of a wait.
constexpr unsigned blocks_for_every_sm = 384;

const Givens& or_none(const std::shared_ptr<const Givens>& given) {
    static const Givens& none = *new Givens;
    return given ? *given : none;
}

bool begins_segment(Process& process, Word address) {
    Word start = 0;
    const std::lock_guard lock(process.mutex);
    return process.objects.find(ObjectKind::memory, address, &start) == nullptr || address - start < zone_bytes;
}

bool continues(const Series& series, const Invocation& call, const Work& work) {
    // A native launch has a place only now and then, and must not take the blame for those that have none.
    return call.kernel && series.kernel == call.kernel.get() && series.shape == work.shape &&
           series.place == work.place && (work.is_pythons || !work.place) &&
           std::ranges::equal(or_none(series.given), or_none(work.given), {}, &Given::zones, &Given::zones);
}

}  // namespace

/// A copy whose bounds we have checked, or in a framework, one of the routine kernels that are most of its launches.
bool Guard::is_trusted(const Invocation& call) const {
    if (!call.call.launches()) return call.bytes != 0;
    return tensors_.is_in_use() && ((call.kernel && call.kernel->is_routine) || !this_thread.in_nccl.empty());
}

std::optional<Given> Guard::find_given(Word address) {
    // A tensor can lie within a fenced allocation, but not the other way round.
    auto given = tensors_.is_in_use() ? tensors_.find(address) : std::nullopt;
    return given || process_->fences == nullptr ? given : process_->fences->find(address);
}

std::shared_ptr<const Givens> Guard::prepare(const Invocation& call, const Work& work) {
    if (!call.kernel || is_trusted(call) || (process_->fences == nullptr && !tensors_.is_in_use())) return nullptr;
    return prepare_arguments(call, work);
}

std::shared_ptr<const Givens> Guard::prepare_arguments(const Invocation& call, const Work& work) {
    const Origin origin = origin_of_kernel(call);
    auto pointers = pointers_in(call);
    if (!pointers) {
        pointers.emplace();
        for (const Word start : tensors_.newest(call.stream)) pointers->push_back({start, false});
    }
    Givens all;
    for (const auto& [address, is_certain] : *pointers) {
        const auto holds_it = [at = address](const Given& known) { return known.allocation.is_near(at); };
        auto given = std::ranges::any_of(all, holds_it) ? std::nullopt : find_given(address);
        if (!given || (given->allocation.is_freed && !is_certain)) continue;
        // Only its own stream is sure to be done with whatever lay there before. A graph runs beside later tensors.
        const bool is_own_stream = given->allocation.stream == call.stream;
        if (!is_own_stream && !(is_certain && given->allocation.holds(address))) given->zones = {};
        if (given->reach == 0 &&
            (!is_own_stream || work.is_captured || begins_segment(*process_, given->allocation.start)))
            given->zones.before = 0;
        all.push_back(std::move(*given));
    }
    if (process_->fences != nullptr && origin == Origin::user) process_->fences->close(call, work, all);
    return all.empty() ? nullptr : std::make_shared<const Givens>(std::move(all));
}

void Guard::end_series(Trail& trail) {
    const auto zones = trail.series ? std::exchange(trail.series->zones, nullptr) : nullptr;
    if (!zones) return;
    zones->check(or_none(trail.series->given), trail.stream, trail.last_launch);
    const unsigned bit = trail.index % bits_for_streams;
    if (core_dump_.is_armed() && !trail.is_broken) {
        zones->scan(trail.stream, trail.last_launch, 0, bit, blocks_for_every_sm);
        drop_breadcrumb(*process_, zones->driver(), trail);
    } else if (zones->scan(trail.stream, trail.last_launch, trail.device_address, bit)) {
        note_breadcrumb(*process_, trail);
    }
}

void Guard::end_all_series() {
    if (owes_scans_.load(std::memory_order_relaxed) && owes_scans_.exchange(false)) launch_owed_scans();
}

void Guard::launch_owed_scans() {
    std::vector<Trail*> trails;
    process_->breadcrumbs.each([&](Trail& trail) {
        if (trail.owes_scan) trails.push_back(&trail);
    });
    for (Trail* trail : trails) {
        const InContext in_context(*process_->driver, trail->context);
        const std::lock_guard lock(trail->mutex);
        trail->owes_scan = false;
        end_series(*trail);
    }
}

void Guard::submit_in_series(Invocation& call, Work& work, std::shared_ptr<Zones> zones, Trail& trail) {
    if (!trail.series) trail.series = std::make_shared<Series>();
    Series& series = *trail.series;
    const bool is_repeat = continues(series, call, work);
    if (!is_repeat) end_series(trail);
    if (!series.zones) {
        drop_breadcrumb(*process_, call.driver, trail);
        zones->fill(or_none(work.given), call.stream);
    }
    if (!is_repeat) series = {nullptr, call.kernel.get(), work.place, work.shape, work.given};
    // Only its own thread could end a series on a thread's stream.
    const bool goes_on =
        is_repeat && call.stream != Invocation::thread_stream && process_->captures == 0 && !trail.is_due();
    if (!run_on_trail(call, trail, work, !goes_on)) return;
    series.zones = std::move(zones);
    if (!goes_on) return end_series(trail);
    if (!trail.owes_scan.exchange(true)) owes_scans_ = true;
}

/// The zones' kernels become part of the graph.
void Guard::submit_captured(Invocation& call, const Work& work, Zones* zones) {
    constexpr std::size_t most_captured = 65536;
    has_captured_nothing_ = false;
    std::unique_lock lock(process_->mutex);
    if (zones == nullptr || !call.kernel || captured_.size() == most_captured) {
        lock.unlock();
        return void(call.run());
    }
    const std::uint64_t number = captured_bit | captured_.size();
    captured_.push_back(work);
    lock.unlock();
    const unsigned lane = trail_of(call, work.context).index % bits_for_streams;
    zones->fill(or_none(work.given), call.stream);
    zones->mark_begun(call.stream, lane, static_cast<std::uint32_t>(number) + 1);
    if (!call.run()) return;
    zones->check(or_none(work.given), call.stream, number);
    zones->scan(call.stream, number, 0, bits_for_streams + lane, core_dump_.is_armed() ? blocks_for_every_sm : 1);
    zones->mark_begun(call.stream, lane, 0);
}

void Guard::freeze_graphs() {
    std::vector<std::uint32_t> begun;
    for (const auto& zones : all_zones()) append(begun, zones->begun());
    const std::lock_guard lock(process_->mutex);
    running_in_graphs_.clear();
    for (const std::uint32_t number : begun) {
        if (number <= captured_.size()) running_in_graphs_.push_back(&captured_[number - 1]);
    }
}

/// Most copies do, which spares them the search for their blocks.
bool Guard::stays_within_tensors(const Invocation& copy) {
    return tensors_.is_in_use() && std::ranges::all_of(std::array{copy.role('D'), copy.role('R')}, [&](Word address) {
               return address == 0 || (process_->fences != nullptr ? process_->fences->has_range(address, copy.bytes)
                                                                   : tensors_.has_range(address, copy.bytes));
           });
}

void Guard::submit_scanned(Invocation& call, Work& work, Trail& trail) {
    auto zones =
        trail.reached != nullptr && is_in_context(call, work.context) ? zones_of(call.driver, work.context) : nullptr;
    work.is_scanned = zones != nullptr;
    work.escapes_scans = !zones;
    if (!zones && work.context != 0) count(Unguarded::unscanned_work);
    if (work.is_captured) return submit_captured(call, work, zones.get());
    if (!zones) return submit_unscanned(call, work, trail);
    const std::lock_guard lock(trail.mutex);
    submit_in_series(call, work, std::move(zones), trail);
}

void Guard::submit_unscanned(Invocation& call, Work& work, Trail& trail) {
    if (work.is_captured) return submit_captured(call, work, nullptr);
    const std::lock_guard lock(trail.mutex);
    if (trail.owes_scan.load(std::memory_order_relaxed)) end_series(trail);
    run_with_breadcrumb(call, trail, work);
}

void Guard::submit(Invocation& call, Work& work) {
    if (call.call.effect == Effect::free_in_stream) return free_in_stream(call, work);
    if (call.bytes != 0 && !stays_within_tensors(call)) {
        // The driver refuses such a copy, but with the padding it would see no reason to.
        if (leaves_its_block(call)) return void(call.finish(cu::invalid_value));
        check_copy(call);
    }
    Fences* fences = process_->fences;
    // Only a fence needs to know when a copy has finished.
    if (fences == nullptr && !call.call.launches() && is_trusted(call)) return void(call.run());
    const auto in_place = fences != nullptr ? fences->hold_in_place() : Fences::Hold();
    if (fences != nullptr && call.kernel && origin_of_kernel(call) == Origin::vendor) fences->open(call, work);
    Trail& trail = trail_of(call, work.context);
    is_trusted(call) ? submit_unscanned(call, work, trail) : submit_scanned(call, work, trail);
}

}  // namespace cuwhy::tracer
