#include "tracer/guard/guard.hpp"

#include <thread>

#include "base/clock.hpp"
#include "tracer/marks.hpp"

namespace cuwhy::tracer {
namespace {

bool is_alive(const Invocation& call) {
    const Word context = call.driver.current_context();
    const std::lock_guard lock(call.process.mutex);
    const Object* stream = call.process.objects.find(ObjectKind::stream, call.stream);
    return stream != nullptr && stream->alive && stream->context == context;
}

}  // namespace

void Guard::count(Unguarded reason) {
    std::atomic_ref(process_->record->unguarded[static_cast<std::size_t>(reason)])++;
}

std::shared_ptr<Zones> Guard::zones_of(const Driver& driver, Word context) {
    const auto known = [&]() -> std::optional<std::shared_ptr<Zones>> {
        const std::lock_guard lock(mutex_);
        const auto found = zones_.find(context);
        return found != zones_.end() ? std::optional(found->second) : std::nullopt;
    };
    if (auto zones = known()) return std::move(*zones);
    // Setting up waits for the GPU, which a graph capture forbids.
    if (context == 0 || process_->captures != 0) return nullptr;
    const std::lock_guard only_one(setting_up_);
    if (auto zones = known()) return std::move(*zones);
    auto zones = Zones::create(driver);
    // A context that was reset stays current until the runtime starts it again.
    int device = 0;
    std::uint64_t bytes = 0;
    if (!zones && (driver.get_device(&device) != cu::success || driver.get_memory_left(&bytes, &bytes) != cu::success))
        return nullptr;
    const std::lock_guard lock(mutex_);
    return zones_[context] = zones;
}

std::vector<std::shared_ptr<Zones>> Guard::all_zones() {
    const std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<Zones>> all;
    for (const auto& [context, zones] : zones_) {
        if (zones) all.push_back(zones);
    }
    return all;
}

void Guard::await_last_scans() {
    end_all_series();
    std::vector<const Trail*> trails;
    process_->breadcrumbs.each([&](const Trail& trail) { trails.push_back(&trail); });
    const Deadline deadline = after_seconds(1);
    for (const Trail* trail : trails)
        trail->await(*process_->driver, trail->last_marked, seconds_between(Clock::now(), deadline));
    std::this_thread::sleep_for(std::chrono::milliseconds(1));  // the last scan has only begun
    collect_overruns();
}

void Guard::forget(Word context) {
    collect_overruns();
    blocks_.forget(context);
    if (process_->fences != nullptr) process_->fences->forget(context);
    const std::lock_guard lock(mutex_);
    std::erase_if(freed_in_capture_, [&](const Block& block) { return block.context == context; });
    zones_.erase(context);
}

Allocation Guard::describe(std::uint64_t bytes, Word stream, CallIndex made_by, Place made) const {
    return {0, bytes, stream, made_by, std::move(made), process_->work.latest()};
}

bool Guard::is_in_context(const Invocation& call, Word context) const {
    if (call.stream <= Invocation::thread_stream) return true;
    const std::lock_guard lock(process_->mutex);
    const Object* stream = process_->objects.find(ObjectKind::stream, call.stream);
    return stream == nullptr || stream->context == 0 || stream->context == context;
}

/// An empty capture only serves to make a memory pool, whose tensors its owner then tracks by their addresses. The CUDA
/// graphs of torch.compile work so.
void Guard::note_capture(const Invocation& call) {
    if (call.call.effect == Effect::begin_capture) has_captured_nothing_ = true;
    if (call.call.effect != Effect::end_capture || !has_captured_nothing_) return;
    const std::lock_guard lock(mutex_);
    streams_of_own_pools_.insert(call.stream);
}

Word Guard::fence_tensor(std::uint64_t bytes, Word stream, const Place& made, Shadow shadow) {
    const Driver* driver = process_->driver;
    if (process_->fences == nullptr || driver == nullptr || this_thread.wants_no_fence) return 0;
    if (const std::lock_guard lock(mutex_); streams_of_own_pools_.contains(stream)) return 0;
    int capture = 0;
    if (process_->captures != 0 && stream != Invocation::legacy_stream) driver->get_capture_status(stream, &capture);
    const auto fenced =
        process_->fences->lend(*driver, describe(bytes, stream, 0, made), {least_alignment, capture != 0, shadow});
    if (!fenced) return 0;
    tensors_.note_use();
    std::atomic_ref(process_->record->guarded)++;
    return fenced->start;
}

void Guard::guard_tensor(Word start, std::uint64_t bytes, Word stream, Place made, bool has_padded_neighbours) {
    Allocation tensor = describe(bytes, stream, 0, std::move(made));
    tensor.start = start;
    tensors_.add_padded(std::move(tensor), has_padded_neighbours);
    std::atomic_ref(process_->record->guarded)++;
}

void Guard::surface_fault(Invocation& call) {
    if (core_dump_.has_begun() && !is_sticky(call.code)) await_fault(call);
}

void Guard::await_fault(Invocation& call) {
    constexpr double patience_seconds = 10;
    const auto zones = zones_of(call.driver, call.driver.current_context());
    if (!zones) return;
    core_dump_.await();
    const BesideCaptures beside(call.driver);
    // The driver gives the error once the dump is written and the context has been given more work.
    for (const Deadline deadline = after_seconds(patience_seconds); Clock::now() < deadline;) {
        zones->scan(zones->own_stream(), 0, 0, 0);
        if (const int code = call.driver.wait_for_stream(zones->own_stream()); is_sticky(code))
            return void(call.finish(code));
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    call.finish(cu::launch_failed);
}

bool Guard::make_room(const Invocation& call) {
    if (process_->captures != 0) return false;
    return release_deferred() || (process_->fences != nullptr && process_->fences->make_room(call.driver, call.bytes));
}

void Guard::carry_out(Invocation& call) {
    switch (call.call.effect) {
        case Effect::allocate:
        case Effect::allocate_pitched:
        case Effect::allocate_in_stream:
            return allocate(call);
        case Effect::free:
            free(call);
            return process_->fences != nullptr ? process_->fences->measure(call.driver) : void();
        case Effect::address_range:
        case Effect::pointer_attribute:
        case Effect::pointer_attributes:
            return correct_range(call);
        case Effect::export_memory:
            return export_memory(call);
        case Effect::import_memory:
            return import_memory(call);
        case Effect::close_import:
            return close_import(call);
        case Effect::release_primary:
        case Effect::reset_primary:
        case Effect::destroy_context:
            await_last_scans();
            break;
        case Effect::destroy:
            // Freed memory is used again only once each stream is known to be done with it.
            if (call.role('S') != 0 && process_->fences != nullptr && is_alive(call) && !call.is_captured())
                mark_stream(call, call.driver.current_context());
            break;
        default:
            break;
    }
    if (!call.run()) return;
    const Effect effect = call.call.effect;
    if (effect == Effect::allocate_managed) count(Unguarded::managed);
    if (effect == Effect::allocate_physical) count(Unguarded::mapped);
    if (effect == Effect::make_pool) note_pool(call);
    if (process_->fences == nullptr) return;
    if (call.call.allocates()) process_->fences->measure(call.driver);
    if (effect == Effect::memory_left && call.arguments[0] != 0)
        call.output() += process_->fences->extra_bytes(call.driver.current_context());
}

void Guard::note_pool(const Invocation& call) {
    const auto& properties = call.output<api::PoolProperties>(1);
    int device = -1;
    call.driver.get_device(&device);
    if (properties.shareable_handle_types != 0) has_shareable_pool_ = true;
    if (properties.location.type != api::location_device || properties.location.id != device) has_remote_pool_ = true;
}

}  // namespace cuwhy::tracer
