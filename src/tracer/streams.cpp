#include "tracer/streams.hpp"

#include "tracer/failures.hpp"
#include "tracer/guard/guard.hpp"
#include "tracer/marks.hpp"

namespace cuwhy::tracer {
namespace {

/// For a kernel that the program obtained through a call that is not public.
RARELY_CALLED void learn_kernel(Invocation& call) {
    const Word handle = call.role('K');
    const char* name = nullptr;
    if (call.driver.get_function_name(&name, handle) != cu::success) call.driver.get_kernel_name(&name, handle);
    call.kernel = make_lasting<Kernel>(name);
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

RARELY_CALLED void capture_launch(const Invocation& call, Work& work) {
    work.kernel = call.kernel;
    const std::lock_guard lock(call.process.mutex);
    call.process.graphs.capture(work);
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
    Process& process = call.process;
    if (process.guard == nullptr && !call.call.launches()) return void(call.run());
    Work work{.call = call.hook.call, .shape = call.shape, .context = call.driver.current_context()};
    work.place = place_of_launch(call, work.is_pythons);
    work.is_nccls = call.call.launches() && !this_thread.in_nccl.empty();
    work.is_captured = call.is_captured();
    look_for_fault_at_exit(call, work.context);
    if (process.guard != nullptr) work.given = process.guard->prepare(call, work);
    if (work.is_captured && call.call.launches()) capture_launch(call, work);
    if (process.guard != nullptr) return process.guard->submit(call, work);
    if (work.is_captured) return void(call.run());
    Trail& trail = trail_of(call, work.context);
    const std::lock_guard lock(trail.mutex);
    run_with_breadcrumb(call, trail, work);
}

void await_event(Invocation& call) {
    if (!call.run() || call.is_captured()) return;
    const Word context = call.driver.current_context();
    const Mark mark = awaited_by(call);
    if (mark.work == 0) return;
    Trail& trail = trail_of(call, context);
    const std::lock_guard lock(trail.mutex);
    trail.awaited = mark;
}

void record_event(Invocation& call) {
    const Word context = call.driver.current_context();
    const bool is_captured = call.is_captured();
    // Another stream may wait for this event, and then the trail must show when it has come.
    if ((call.process.watches_stalls || call.process.fences != nullptr) && !is_captured) mark_stream(call, context);
    {
        const std::lock_guard lock(call.process.mutex);
        if (Object* event = call.process.objects.find(ObjectKind::event, call.role('E')))
            event->recorded = is_captured ? Mark{} : Mark{call.stream_in(context), call.process.work.latest()};
    }
    call.run();
}

void wait_for_work(Invocation& call) {
    const Mark mark = awaited_by(call);
    if (call.process.watches_stalls && call.call.effect != Effect::poll && call.role('E') == 0 &&
        call.process.captures == 0)
        mark_stream(call, call.driver.current_context());
    call.call.effect == Effect::copy_and_wait ? submit_work(call) : void(call.run());
    if (call.process.fences != nullptr) call.process.guard->surface_fault(call);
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
    lock.unlock();
    if (process.guard != nullptr) process.guard->note_capture(call);
}

void forget_captures(Process& process, Word context, Word stream) {
    std::erase_if(process.capturing,
                  [&](const auto& entry) { return stream != 0 ? entry.second == stream : entry.first == context; });
    process.captures = process.capturing.size();
}

}  // namespace cuwhy::tracer
