#include "tracer/failures.hpp"

#include <cstdlib>
#include <cstring>

#include "base/clock.hpp"
#include "tracer/fence/allocation_file.hpp"
#include "tracer/guard/guard.hpp"
#include "tracer/memory.hpp"
#include "tracer/suspects.hpp"

namespace cuwhy::tracer {
namespace {

struct Blame {
    const Object* object = nullptr;
    ObjectFault fault = ObjectFault::none;
    Word offset = 0;
};

/// The object that would account for a failure of this call. The lock is held.
Blame find_blame(const Invocation& call, Word context) {
    Blame blame;
    const auto consider = [&](ObjectKind kind, Word handle) {
        Word start = handle;
        const Object* object = call.process.objects.find(kind, handle, &start);
        if (object == nullptr || blame.fault == ObjectFault::ended) return;
        if (!object->alive) {
            blame = {object, ObjectFault::ended};
        } else if (kind == ObjectKind::memory && !call.call.allocates() &&
                   call.bytes > object->bytes - (handle - start)) {
            blame = {object, ObjectFault::too_small, handle - start};
        } else if (kind != ObjectKind::memory && context != 0 && object->context != 0 && object->context != context) {
            blame = {object, ObjectFault::of_another_context};
        }
    };
    call.each_object(consider);
    if (call.code == cu::context_destroyed) consider(ObjectKind::context, context);
    return blame;
}

/// The lock is held.
void describe(Event& event, const Invocation& call, const Blame& blame, const Place& place) {
    event.code = call.code;
    event.device = static_cast<std::int32_t>(call.role('i'));
    event.bytes = call.bytes;
    const std::uint64_t launch = call.call.launches() ? call.process.record->activity.launches + 1 : 0;
    write_work(event.work, {0, launch, call.hook.call, call.shape, call.kernel});
    if (call.role('t') != 0) event.work.kernel.set(reinterpret_cast<const char*>(call.role('t')));
    write_place(event.used, place);
    if (blame.object == nullptr) return;
    event.object = blame.object->kind;
    event.fault = blame.fault;
    event.made_by = blame.object->made_by;
    event.ended_by = blame.object->ended_by;
    event.ended_at = blame.object->ended_at;
    event.object_bytes = blame.object->bytes;
    event.first_byte = static_cast<std::int64_t>(blame.offset);
    event.last_byte = static_cast<std::int64_t>(blame.offset + call.bytes - 1);
    write_place(event.made, blame.object->made);
    write_place(event.ended, blame.object->ended);
}

/// Equal for the failures that are told once, with a count. The lock is held.
std::uint64_t key_of(const Invocation& call, Word context, const Place& place) {
    const auto code = static_cast<std::uint64_t>(call.code);
    if (is_sticky(call.code)) return code ^ (context << 12U) ^ (call.process.contexts_ended << 52U);
    // Each place counts apart, so that a harmless failure hides no later one, until that would fill the record.
    const auto& events = call.process.record->events;
    const auto in_use = std::ranges::count_if(events, [](const Event& event) { return event.count != event.retried; });
    const Place& where = [&]() -> const Place& {
        const Object* object = find_blame(call, context).object;
        return object != nullptr && object->ended ? object->ended : place;
    }();
    const bool is_apart = 2 * static_cast<std::size_t>(in_use) < events.size() && where;
    return code ^ (std::uint64_t{call.hook.call} << 12U) ^
           (is_apart ? std::hash<std::string>()(where->text) << 24U : 0);
}

void add_driver_log(Event& event, const Driver& driver) {
    constexpr std::size_t whole_log = 25600;
    std::string log(whole_log, '\0');
    std::size_t size = log.size();
    if (driver.dump_log(nullptr, log.data(), &size, 0U) != cu::success) return;
    log.resize(std::min(size, std::strlen(log.c_str())));
    const std::size_t room = event.driver_log.bytes.size() - 1;
    event.driver_log.set(std::string_view(log).substr(log.size() > room ? log.find('\n', log.size() - room) + 1 : 0));
}

void add_suspects(Event& event, const Invocation& call, Word context, const Place& place) {
    Process& process = call.process;
    if (process.fences != nullptr) event.core_dump.set(process.guard->core_dump().claim());
    if (process.guard != nullptr && event.core_dump.view().empty()) process.guard->freeze_graphs();
    std::unique_lock lock(process.mutex);
    const std::vector<const Work*> in_flight = process.work.in_flight(context);
    std::vector<const Work*> suspects = in_flight;
    event.suspects_were_running = narrow_by_breadcrumbs(process.work, suspects) ? 1 : 0;
    if (!event.core_dump.view().empty() && event.suspects_were_running != 0) add_just_ended(in_flight, suspects);
    // With CUDA_LAUNCH_BLOCKING, the launch that fails is the one that faulted.
    const Work own{0, event.work.launch, call.hook.call, call.shape, call.kernel, context, 0, place};
    if (suspects.empty() && process.launches_block && call.call.launches()) suspects = {&own};
    std::vector<Work> listed;
    for (const Work* work : write_suspects(process, event, suspects, true)) listed.push_back(*work);
    lock.unlock();
    if (process.fences != nullptr) event.allocations.set(write_allocations(process.fences->all(), listed));
}

std::unique_ptr<Event> examine(const Invocation& call, Word context, const Place& place) {
    auto event = std::make_unique<Event>();
    add_driver_log(*event, call.driver);
    {
        const std::lock_guard lock(call.process.mutex);
        describe(*event, call, find_blame(call, context), place);
        call.process.note_environment();
    }
    if (call.code == cu::out_of_memory) {
        event->memory = measure_gpu_memory(call.process, call.driver, static_cast<int>(call.role('i')));
        note_holders(call.process, 0, context);
    }
    if (is_sticky(call.code)) add_suspects(*event, call, context, place);
    return event;
}

/// Allocators empty a cache or ask for less, the runtime makes a context when it finds none, and loaders try one form
/// of their code after another.
bool may_be_retried(const Invocation& call, const Event& event) {
    if (event.fault == ObjectFault::ended && event.object != ObjectKind::context) return false;
    if (call.call.effect == Effect::load || call.call.effect == Effect::load_shared) return !is_sticky(call.code);
    return call.code == cu::out_of_memory || call.code == cu::not_initialized || call.code == cu::invalid_context ||
           call.code == cu::context_destroyed;
}

/// Of the handles and sizes, since only those are known to fill their words.
std::uint64_t hash_arguments(const Invocation& call) {
    std::uint64_t hash = call.bytes;
    call.each_object([&](ObjectKind /*kind*/, Word handle) { hash = (hash * 31) + handle; });
    return hash;
}

bool is_another_attempt(const Invocation& call) {
    const Attempts& attempts = this_thread.attempts;
    if (attempts.event == nullptr || attempts.call != call.hook.call) return false;
    return attempts.event->code == cu::out_of_memory ? call.bytes >= attempts.bytes / 2
                                                     : hash_arguments(call) == attempts.arguments;
}

void poll_for_fault() {
    Process* process = this_process();
    if (process == nullptr || process->driver == nullptr || process->captures > 0 || this_thread.in_driver) return;
    if (process->guard != nullptr) process->guard->await_last_scans();
    const Word context = process->latest_context;
    std::unique_lock lock(process->mutex);
    const auto is_fault = [](const Event& event) { return event.count > 0 && is_sticky(event.code); };
    if (std::ranges::any_of(process->record->events, is_fault) || process->work.in_flight(context).empty()) return;
    lock.unlock();
    const auto poll = std::ranges::find(calls, "cuStreamQuery", &Call::name) - calls.begin();
    const Hook hook{nullptr, process->driver, static_cast<CallIndex>(poll)};
    const Arguments arguments{};
    Invocation call(*process, hook, arguments);
    // It is the thread's own in most programs, and with any other the query says nothing of ours.
    if (call.driver.current_context() != context) return;
    call.finish(call.driver.poll_stream(Invocation::legacy_stream));
    try {
        if (process->fences != nullptr) process->guard->surface_fault(call);
        if (is_sticky(call.code)) note_failure(call);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): out of memory, so the note is lost
    }
}

}  // namespace

void look_for_fault_at_exit(const Invocation& call, Word context) {
    // Handlers run in reverse order, so one that is added now comes before the runtime's own.
    if (call.process.latest_context.load(std::memory_order_relaxed) != context && context != 0 &&
        call.process.latest_context.exchange(context) == 0)
        std::ignore = std::atexit(poll_for_fault);
}

void begin_stale_call(const Invocation& call) {
    const Place place = call.process.places.here();
    const auto event = std::make_unique<Event>();
    const std::lock_guard lock(call.process.mutex);
    describe(*event, call, find_blame(call, 0), place);
    event->time = wall_clock();
    event->count = 1;
    call.process.record->stale_call = *event;
}

void end_stale_call(const Invocation& call) {
    Objects& objects = call.process.objects;
    const std::lock_guard lock(call.process.mutex);
    call.process.record->stale_call.count = 0;
    if (call.code != cu::success) return;
    call.each_object([&](ObjectKind kind, Word handle) {
        const Object* object = objects.find(kind, handle);
        if (object != nullptr && !object->alive && kind != ObjectKind::context) objects.forget(kind, handle);
    });
}

void note_failure(const Invocation& call) {
    Process& process = call.process;
    const Word context = call.driver.current_context();
    const Place place = process.places.here();
    std::unique_lock lock(process.mutex);
    const std::uint64_t key = key_of(call, context, place);
    Event* entry = process.repeat_event(key);
    if (entry == nullptr) {
        lock.unlock();
        const auto event = examine(call, context, place);
        lock.lock();
        entry = process.repeat_event(key);
        if (entry == nullptr) entry = process.add_event(key, *event);
    }
    if (entry == nullptr || !may_be_retried(call, *entry)) return;
    Attempts& attempts = this_thread.attempts;
    const bool continues = is_another_attempt(call);
    // A further attempt from another place answers for the earlier ones.
    if (continues && attempts.event != entry) attempts.event->retried += attempts.count;
    attempts = {entry, call.hook.call, call.bytes, hash_arguments(call),
                (continues && attempts.event == entry ? attempts.count : 0) + 1};
}

void note_retry(const Invocation& call) {
    const std::lock_guard lock(call.process.mutex);
    if (is_another_attempt(call)) this_thread.attempts.event->retried += this_thread.attempts.count;
    this_thread.attempts = {};
}

}  // namespace cuwhy::tracer
