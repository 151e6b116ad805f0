#include "tracer/streams.hpp"

#include "tracer/failures.hpp"
#include "tracer/guard/guard.hpp"

namespace cuwhy::tracer {
namespace {

/// For a kernel that the program obtained through a call that is not public.
void learn_kernel(Invocation& call) {
    const Word handle = call.role('K');
    const char* name = nullptr;
    if (call.driver.get_function_name(&name, handle) != cu::success) call.driver.get_kernel_name(&name, handle);
    call.kernel = std::make_shared<Kernel>(name);
    const std::lock_guard lock(call.process.mutex);
    call.process.objects.add(handle, {.kind = ObjectKind::kernel, .made_by = call.hook.call, .kernel = call.kernel});
}

/// A launch's own stack, or in a flood of native ones only that of the kernel's first.
Place place_of_launch(Invocation& call, bool& is_pythons) {
    Process& process = call.process;
    if (!call.call.launches()) return nullptr;
    if (!call.kernel && call.role('K') != 0) learn_kernel(call);
    Place place = process.places.in_python();
    is_pythons = place != nullptr;
    if (!place) place = process.places.at_launch();
    if (!place && call.kernel && !call.kernel->launched.load(std::memory_order_relaxed))
        place = process.places.here_if_cheap();
    if (place && call.kernel && !call.kernel->launched.load(std::memory_order_relaxed) &&
        !call.kernel->launched.exchange(true)) {
        const std::lock_guard lock(process.mutex);
        call.kernel->first_launched = place;
    }
    return place;
}

/// `work` has what only the caller knows.
std::uint64_t log_work(Invocation& call, Work work) {
    Process& process = call.process;
    work.call = call.hook.call;
    work.shape = call.shape;
    work.stream = call.stream_in(work.context);
    work.graph = call.role('G');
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
    return entry.number;
}

void note_capture(Invocation& call, Place place) {
    const std::lock_guard lock(call.process.mutex);
    call.process.graphs.capture(
        {.call = call.hook.call, .shape = call.shape, .kernel = call.kernel, .place = std::move(place)});
}

/// Has the GPU write the number of the trail's latest launch, which is locked.
void drop_breadcrumb(const Invocation& call, Trail& trail) {
    const int code =
        call.driver.write_value(call.stream, trail.device_address, static_cast<std::uint32_t>(trail.last_launch), 0U);
    if (code != cu::success && !is_sticky(code)) trail.is_broken = true;
    const unsigned launches = std::exchange(trail.unmarked, 0);
    Process& process = call.process;
    const std::lock_guard lock(process.mutex);
    if (process.watches_stalls) process.journal.open(process.record->rank);
    const Work* work = process.journal.head() != nullptr ? process.work.find(trail.last_launch) : nullptr;
    if (work != nullptr && code == cu::success)
        process.journal.add_launch(*work, launches, work->is_nccls ? this_thread.in_nccl : CallRange{});
}

void launch_with_breadcrumb(Invocation& call, Work work, bool is_pythons) {
    Trail& trail = call.process.breadcrumbs.trail(call.driver, work.context, call.stream_in(work.context));
    if (trail.reached == nullptr || trail.is_broken) {
        if (call.run()) log_work(call, std::move(work));
        return;
    }
    // A breadcrumb costs most of a launch. Under Python, any kernel that is apt to fault gets one on each side.
    work.is_nccls = !this_thread.in_nccl.empty();
    const bool stands_alone = work.is_nccls || (is_pythons && (!call.kernel || !call.kernel->is_routine));
    const std::lock_guard lock(trail.mutex);
    if (stands_alone && trail.unmarked > 0) drop_breadcrumb(call, trail);
    work.follows_mark = trail.unmarked == 0;
    if (!call.run()) return;
    ++trail.unmarked;
    const bool is_marked = stands_alone || trail.is_due();
    work.trail = &trail;
    work.is_marked = is_marked;
    work.previous = trail.last_launch;
    work.awaited = std::exchange(trail.awaited, {});
    trail.last_launch = log_work(call, std::move(work));
    if (is_marked) drop_breadcrumb(call, trail);
}

/// How far the work has got if this call succeeds.
Mark awaited_by(const Invocation& call) {
    const bool is_contexts = call.call.name.starts_with("cuCtx");
    const Word context = is_contexts && call.role('C') != 0 ? call.role('C') : call.driver.current_context();
    const std::lock_guard lock(call.process.mutex);
    if (call.role('E') == 0)
        return {is_contexts ? WorkLog::every_stream(context) : call.stream_in(context), call.process.work.latest()};
    const Object* event = call.process.objects.find(ObjectKind::event, call.role('E'));
    return event != nullptr ? event->recorded : Mark{};
}

}  // namespace

void submit_work(Invocation& call) {
    Guard* guard = call.process.guard;
    if (guard == nullptr && !call.call.launches()) return void(call.run());
    bool is_pythons = false;
    Work work{.kernel = nullptr, .context = call.driver.current_context(), .place = place_of_launch(call, is_pythons)};
    look_for_fault_at_exit(call, work.context);
    const bool is_captured = call.is_captured();
    if (is_captured && call.call.launches()) note_capture(call, work.place);
    if (guard == nullptr) {
        return is_captured ? void(call.run()) : launch_with_breadcrumb(call, std::move(work), is_pythons);
    }
    StreamLock stream_lock = is_captured ? StreamLock{} : guard->lock_stream(call, work.context);
    work.timeline = stream_lock.timeline();
    if (guard->submit(call, stream_lock) && !is_captured) stream_lock.scan(log_work(call, std::move(work)));
}

void await_event(Invocation& call) {
    if (!call.run() || call.process.guard != nullptr || call.is_captured()) return;
    const Word context = call.driver.current_context();
    const Mark mark = awaited_by(call);
    if (mark.work == 0) return;
    Trail& trail = call.process.breadcrumbs.trail(call.driver, context, call.stream_in(context));
    const std::lock_guard lock(trail.mutex);
    trail.awaited = mark;
}

void record_event(Invocation& call) {
    const Word context = call.driver.current_context();
    const bool is_captured = call.is_captured();
    // Another stream may wait for this event, and it must show which of the two is stuck.
    if (call.process.watches_stalls && !is_captured) {
        Trail& trail = call.process.breadcrumbs.trail(call.driver, context, call.stream_in(context));
        const std::lock_guard lock(trail.mutex);
        if (trail.unmarked > 0) drop_breadcrumb(call, trail);
    }
    {
        const std::lock_guard lock(call.process.mutex);
        if (Object* event = call.process.objects.find(ObjectKind::event, call.role('E')))
            event->recorded = is_captured ? Mark{} : Mark{call.stream_in(context), call.process.work.latest()};
    }
    call.run();
}

void wait_for_work(Invocation& call) {
    const Mark mark = awaited_by(call);
    call.call.effect == Effect::copy_and_wait ? submit_work(call) : void(call.run());
    if (call.code != cu::success) return;
    const std::lock_guard lock(call.process.mutex);
    call.process.work.finished(mark);
}

void change_capture(Invocation& call) {
    Process& process = call.process;
    const Word context = call.driver.current_context();
    const Word stream = call.stream_in(context);
    std::unique_lock lock(process.mutex);
    process.capturing.emplace(context, stream);
    process.captures = process.capturing.size();
    lock.unlock();
    call.run();
    // A spoilt capture ends with an error, and an error can also leave it going.
    const bool goes_on = call.is_captured();
    const bool gives_graph = call.call.roles.size() > 1 && call.arguments[1] != 0;
    lock.lock();
    forget_captures(process, context, stream);
    if (call.call.effect == Effect::end_capture && !goes_on)
        process.graphs.end_capture(call.code == cu::success && gives_graph ? call.output(1) : 0,
                                   process.capturing.empty());
    if (goes_on) process.capturing.emplace(context, stream);
    process.captures = process.capturing.size();
}

void forget_captures(Process& process, Word context, Word stream) {
    std::erase_if(process.capturing,
                  [&](const auto& entry) { return stream != 0 ? entry.second == stream : entry.first == context; });
    process.captures = process.capturing.size();
}

}  // namespace cuwhy::tracer
