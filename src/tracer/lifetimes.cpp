#include "tracer/lifetimes.hpp"

#include "tracer/guard/guard.hpp"
#include "tracer/memory.hpp"
#include "tracer/streams.hpp"

namespace cuwhy::tracer {
namespace {

void add_context(const Invocation& call, Word context, int primary_of) {
    const std::lock_guard lock(call.process.mutex);
    call.process.record->made_context = 1;
    const Object* known = call.process.objects.find(ObjectKind::context, context);
    if (known != nullptr && known->alive && primary_of >= 0) return;
    call.process.objects.add(
        context,
        {.kind = ObjectKind::context, .made_by = call.hook.call, .made = call.place, .primary_of = primary_of});
}

/// The runtime can start a primary context through calls that are not public, so one may first show itself here.
Word working_context(const Invocation& call) {
    const Word context = call.driver.current_context();
    {
        const std::lock_guard lock(call.process.mutex);
        const Object* known = call.process.objects.find(ObjectKind::context, context);
        if (context == 0 || (known != nullptr && known->alive)) return context;
    }
    int device = 0;
    if (call.driver.get_device(&device) == cu::success) add_context(call, context, device);
    return context;
}

void hold_memory(const Invocation& call, Word context, std::uint64_t bytes) {
    call.process.driver_memory.add(call.output(), context, bytes, call.place);
    note_peak(call.process, call.process.driver_memory, false);
}

void add_object(const Invocation& call, bool belongs_to_context) {
    Object object{.kind = kind_of(static_cast<char>(call.call.roles[0] - 'a' + 'A')),
                  .made_by = call.hook.call,
                  .bytes = call.bytes,
                  .made = call.place,
                  .context = belongs_to_context ? working_context(call) : 0};
    if (call.call.effect == Effect::allocate_pitched) object.bytes = call.output(1) * call.arguments[3];
    if (object.kind == ObjectKind::kernel) {
        const auto* name = reinterpret_cast<const char*>(call.role('t'));
        object.module = call.role('M');
        object.kernel = name != nullptr ? make_lasting<Kernel>(name) : call.kernel;
    }
    if (call.call.allocates() && call.call.effect != Effect::allocate_managed)
        hold_memory(call, object.context, object.bytes);
    const std::lock_guard lock(call.process.mutex);
    call.process.record->made_objects = 1;
    if (object.kind == ObjectKind::graph) call.process.graphs.instantiate(call.output(), call.arguments[1]);
    const Object* known = call.process.objects.find(object.kind, call.output());
    // Some programs look a kernel up again for each launch.
    const bool is_repeat = object.kind == ObjectKind::kernel && known != nullptr && known->alive &&
                           known->module == object.module && known->kernel && object.kernel &&
                           known->kernel->name == object.kernel->name;
    if (is_repeat && call.kernel) call.process.objects.find(object.kind, call.output())->kernel = call.kernel;
    if (!is_repeat) call.process.objects.add(call.output(), std::move(object));
    if (call.call.allocates()) ++std::atomic_ref(call.process.record->activity.allocations);
}

void end_contexts(const Invocation& call, const std::vector<Word>& contexts) {
    for (const Word context : contexts) {
        if (call.process.guard != nullptr) call.process.guard->forget(context);
        call.process.driver_memory.remove_owner(context);
        call.process.breadcrumbs.forget(context);
        const std::lock_guard lock(call.process.mutex);
        call.process.objects.end(ObjectKind::context, context, call.hook.call, call.place);
        call.process.work.finished({WorkLog::every_stream(context), call.process.work.latest()});
        forget_captures(call.process, context, 0);
        ++call.process.contexts_ended;
    }
}

void end_primary(const Invocation& call) {
    const auto device = static_cast<int>(call.role('i'));
    unsigned flags = 0;
    int is_active = 0;
    if (call.call.effect == Effect::release_primary &&
        (call.driver.get_primary_state(device, &flags, &is_active) != cu::success || is_active != 0))
        return;
    std::unique_lock lock(call.process.mutex);
    const auto contexts = call.process.objects.primary_contexts(device);
    lock.unlock();
    end_contexts(call, contexts);
}

bool ends_its_argument(const Invocation& call) {
    const Effect effect = call.call.effect;
    return effect == Effect::destroy || effect == Effect::free || effect == Effect::free_in_stream;
}

/// The object that the call is to end, if it is named by its very start. The lock is held.
Object* target_of(const Invocation& call) {
    Word start = call.arguments[0];
    Object* object = call.process.objects.find(kind_of(call.call.roles[0]), start, &start);
    return start == call.arguments[0] ? object : nullptr;
}

}  // namespace

void note_ending(const Invocation& call) {
    // Before the call, after which another thread can be given the same address.
    if (call.call.effect >= Effect::free && call.call.effect <= Effect::free_physical) {
        note_peak(call.process, call.process.driver_memory, true);
        call.process.driver_memory.remove(call.arguments[0]);
    }
    if (!ends_its_argument(call)) return;
    const std::lock_guard lock(call.process.mutex);
    if (Object* object = target_of(call)) object->is_ending = true;
}

void note_lifetimes(const Invocation& call) {
    Process& process = call.process;
    if (call.code != cu::success) return;
    if (ends_its_argument(call)) {
        const std::lock_guard lock(process.mutex);
        if (call.call.roles == "G") process.graphs.forget(call.arguments[0]);
        if (call.call.roles == "S") forget_captures(process, 0, call.stream);
        if (const Object* object = target_of(call); object != nullptr && object->is_ending)
            process.objects.end(object->kind, call.arguments[0], call.hook.call, call.place);
        return;
    }
    switch (call.call.effect) {
        case Effect::retain_primary:
            return add_context(call, call.output(), static_cast<int>(call.role('i')));
        case Effect::make_context:
            process.contexts_share_memory = true;
            return add_context(call, call.output(), -1);
        case Effect::release_primary:
        case Effect::reset_primary:
            return end_primary(call);
        case Effect::destroy_context:
            return end_contexts(call, {call.arguments[0]});
        case Effect::load:
        case Effect::make:
        case Effect::allocate:
        case Effect::allocate_pitched:
        case Effect::allocate_managed:
            return add_object(call, true);
        case Effect::load_shared:
        case Effect::make_shared:
        case Effect::allocate_in_stream:
            return add_object(call, false);
        case Effect::allocate_physical:
            ++std::atomic_ref(process.record->activity.allocations);
            return hold_memory(call, call.driver.current_context(), call.bytes);
        default:
            break;
    }
}

}  // namespace cuwhy::tracer
