#include "tracer/dispatch.hpp"

#include <cstdlib>

#include "tracer/failures.hpp"
#include "tracer/guard/guard.hpp"
#include "tracer/libraries.hpp"
#include "tracer/lifetimes.hpp"
#include "tracer/streams.hpp"

namespace cuwhy::tracer {
namespace {

/// Shows in the record which call this thread is in, for a crash or a stall.
class InCall {
public:
    explicit InCall(const Hook& hook) : outer_call_(this_thread.note->call), was_inside_(this_thread.note->inside) {
        ThreadNote& note = *this_thread.note;
        const Effect effect = calls[hook.call].effect;
        note.call = hook.call;
        note.inside = 1;
        note.progress += effect == Effect::poll ? 0 : 1;
        this_thread.in_driver = effect != Effect::storage;
    }
    InCall(const InCall&) = delete;
    InCall& operator=(const InCall&) = delete;
    InCall(InCall&&) = delete;
    InCall& operator=(InCall&&) = delete;
    ~InCall() {
        this_thread.in_driver = false;
        if (this_thread.note == nullptr) return;  // the call forked, and this is the child
        this_thread.note->inside = was_inside_;
        if (was_inside_ != 0) this_thread.note->call = outer_call_;
    }

private:
    CallIndex outer_call_;
    std::uint8_t was_inside_;
};

/// Finds the kernel's name, and says whether the call uses anything that has ended.
bool look_up_objects(Invocation& call) {
    if (call.call.roles.empty()) return false;
    bool any_ended = false;
    const std::lock_guard lock(call.process.mutex);
    if (call.call.launches()) call.process.work.prefetch();
    call.each_object([&](ObjectKind kind, Word handle) {
        const Object* object = call.process.objects.find(kind, handle);
        if (object == nullptr) return;
        any_ended = any_ended || !object->alive;
        if (kind == ObjectKind::kernel) call.kernel = object->kernel;
    });
    return any_ended;
}

RARELY_CALLED void start_driver(Invocation& call) {
    if (std::atomic_ref(call.process.record->driver_started) != 0) return void(call.run());
    note_loaded_libraries();
    if (const std::unique_lock lock(call.process.mutex); lock) call.process.note_environment();
    if (!call.run()) return;
    const char* blocking = std::getenv("CUDA_LAUNCH_BLOCKING");
    call.process.launches_block = blocking != nullptr && *blocking == '1';
    call.process.driver = &call.driver;
    std::atomic_ref(call.process.record->driver_started) = 1;
    if (call.process.fences != nullptr) call.process.guard->core_dump().arm(call.process, call.driver);
}

/// Some libraries look a kernel up again for each launch.
void look_up_function(Invocation& call) {
    if (!call.run()) return;
    std::unique_lock lock(call.process.mutex);
    const Object* known = call.process.objects.find(ObjectKind::kernel, call.output());
    if (known != nullptr && known->alive && known->kernel == call.kernel) return;
    lock.unlock();
    call.place = call.process.places.here_if_cheap();
    note_lifetimes(call);
}

BESIDE_HOT_PATH void change_lifetimes(Invocation& call) {
    const Effect effect = call.call.effect;
    const bool is_rare = effect == Effect::reset_primary || effect == Effect::destroy_context;
    if (call.call.roles == "kK") return look_up_function(call);
    call.place = is_rare ? call.process.places.here() : call.process.places.here_if_cheap();
    note_ending(call);
    if (call.process.guard == nullptr) {
        call.run();
    } else if (effect == Effect::free_in_stream) {
        submit_work(call);
    } else {
        call.process.guard->carry_out(call);
    }
    note_lifetimes(call);
}

BESIDE_HOT_PATH void carry_out_other(Invocation& call) {
    switch (call.call.effect) {
        case Effect::record_event:
            return record_event(call);
        case Effect::copy_and_wait:
        case Effect::wait:
        case Effect::poll:
            return wait_for_work(call);
        case Effect::start:
            return start_driver(call);
        case Effect::version:
            if (call.run()) std::atomic_ref(call.process.record->driver_version) = call.output<std::int32_t>();
            return;
        case Effect::begin_capture:
        case Effect::end_capture:
            return change_capture(call);
        case Effect::await_event:
            return await_event(call);
        case Effect::share_memory:
            call.process.contexts_share_memory = true;
            if (call.run() && call.process.fences != nullptr) call.process.fences->admit_peer(call.driver);
            return;
        default:
            if (changes_lifetimes(call.call.effect)) return change_lifetimes(call);
            call.process.guard != nullptr ? call.process.guard->carry_out(call) : void(call.run());
    }
}

/// Queries and probes are how programs learn about a pointer, so their failures say nothing.
bool is_failure(const Invocation& call) {
    const Effect effect = call.call.effect;
    return call.code != cu::success && call.code != cu::not_ready && call.code != cu::shutting_down &&
           (is_sticky(call.code) || effect < Effect::address_range || effect > Effect::pointer_attributes);
}

void carry_out(Invocation& call, Guard* guard) {
    if (guard != nullptr && !call.call.launches()) guard->end_all_series();
    if (guard != nullptr && call.call.effect == Effect::begin_capture) guard->set_up(call.driver);
    while (true) {
        call.call.launches() || call.call.effect == Effect::copy ? submit_work(call) : carry_out_other(call);
        if (call.code != cu::out_of_memory || guard == nullptr || !guard->make_room(call)) return;
    }
}

void look_at_guards(Invocation& call, Guard& guard) {
    if (call.process.fences != nullptr) guard.surface_fault(call);
    // A launch or a look-up shows the program nothing, so the scans' results can wait for a few of them.
    constexpr std::uint64_t calls_between_looks = 16;
    const bool can_wait = call.code == cu::success && (call.call.launches() || call.call.effect == Effect::make);
    if (!can_wait || this_thread.note == nullptr || this_thread.note->progress % calls_between_looks == 0)
        guard.collect_overruns();
}

void trace(Invocation& call) {
    const bool uses_stale_handle = look_up_objects(call);
    if (uses_stale_handle) begin_stale_call(call);
    carry_out(call, call.process.guard);
    if (call.process.guard != nullptr) look_at_guards(call, *call.process.guard);
    if (is_failure(call)) note_failure(call);
    if (uses_stale_handle) end_stale_call(call);
    const Attempts& attempts = this_thread.attempts;
    if (call.code == cu::success && attempts.event != nullptr && attempts.call == call.hook.call) note_retry(call);
}

bool can_record() {
    if (this_thread.process != nullptr) return true;
    Process* process = this_process();
    if (process != nullptr) join_process(*process);
    return process != nullptr;
}

}  // namespace

HOT_PATH Word dispatch(const Hook& hook, const Arguments& arguments) {
    const Effect effect = calls[hook.call].effect;
    // A query changes nothing, so one that meets a fault can be made again, to be recorded.
    if (effect == Effect::query && !forked_after_start()) {
        const Word result = hook.invoke(arguments);
        if (!is_sticky(static_cast<int>(result))) return result;
    }
    if (this_thread.in_driver || !can_record()) return hook.invoke(arguments);
    const InCall in_call(hook);
    if (effect == Effect::storage) return hook.invoke(arguments);

    Invocation call(*this_thread.process, hook, arguments);
    try {
        trace(call);
    } catch (const std::exception&) {
        // Out of memory in our own bookkeeping, which must not become the program's problem.
        if (!call.has_run) call.run();
    }
    return static_cast<std::uint32_t>(call.code);
}

}  // namespace cuwhy::tracer
