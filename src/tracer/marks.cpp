#include "tracer/marks.hpp"

namespace cuwhy::tracer {

Trail& trail_of(const Invocation& call, Word context) {
    return call.process.breadcrumbs.trail(call.driver, context, call.stream, call.stream_in(context));
}

void mark_stream(const Invocation& call, Word context) {
    Trail& trail = trail_of(call, context);
    const std::lock_guard lock(trail.mutex);
    drop_breadcrumb(call.process, call.driver, trail);
}

bool run_on_trail(Invocation& call, Trail& trail, Work& work, bool is_marked) {
    if (!call.run()) return false;
    Process& process = call.process;
    work.stream = call.stream_in(work.context);
    work.graph = call.role('G');
    work.trail = trail.reached != nullptr ? &trail : nullptr;
    work.is_marked = is_marked;
    work.follows_mark = trail.unmarked++ == 0;
    work.previous = trail.last_launch.load(std::memory_order_relaxed);
    work.awaited = std::exchange(trail.awaited, {});
    const std::lock_guard lock(process.mutex);
    Activity& activity = process.record->activity;
    if (process.watches_stalls && call.kernel &&
        std::exchange(process.last_kernel, call.kernel.get()) != call.kernel.get())
        activity.last_kernel.set(call.kernel->name);
    work.kernel = std::move(call.kernel);
    work.launch = call.call.launches() ? ++activity.launches : 0;
    Work& entry = process.work.add();
    work.number = entry.number;
    entry = std::move(work);
    if (process.launches_block && entry.launch != 0) process.work.finished({entry.stream, entry.number});
    trail.last_launch.store(entry.number, std::memory_order_release);
    return true;
}

void note_breadcrumb(Process& process, Trail& trail) {
    const unsigned launches = std::exchange(trail.unmarked, 0);
    trail.last_marked.store(trail.last_launch, std::memory_order_relaxed);
    const std::lock_guard lock(process.mutex);
    if (process.watches_stalls) process.journal.open(process.record->rank);
    const Work* work = process.journal.head() != nullptr ? process.work.find(trail.last_launch) : nullptr;
    if (work != nullptr && work->trail != nullptr)
        process.journal.add_launch(*work, launches, work->is_nccls ? this_thread.in_nccl : CallRange{});
}

void drop_breadcrumb(Process& process, const Driver& driver, Trail& trail) {
    if (trail.unmarked == 0 || trail.reached == nullptr || trail.is_broken) return;
    const int code =
        driver.write_value(trail.stream, trail.device_address, static_cast<std::uint32_t>(trail.last_launch), 0U);
    if (code == cu::success) note_breadcrumb(process, trail);
    if (code != cu::success && !is_sticky(code)) trail.is_broken = true;
}

void run_with_breadcrumb(Invocation& call, Trail& trail, Work& work) {
    // A breadcrumb costs most of a launch. Under Python, any kernel that is apt to fault gets one on each side.
    const bool stands_alone = work.is_nccls || (work.is_pythons && (!call.kernel || !call.kernel->is_routine));
    if (stands_alone) drop_breadcrumb(call.process, call.driver, trail);
    const bool is_marked = stands_alone || trail.is_due();
    if (run_on_trail(call, trail, work, is_marked) && is_marked) drop_breadcrumb(call.process, call.driver, trail);
}

}  // namespace cuwhy::tracer
