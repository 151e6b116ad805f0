// The driver's allocations, padded or fenced.
#include "tracer/guard/arguments.hpp"
#include "tracer/guard/guard.hpp"
#include "tracer/marks.hpp"

namespace cuwhy::tracer {
namespace {

/// A pool can lie on another GPU or in the host's memory, where our kernels may have no access.
bool is_on_current_device(const Driver& driver, Word address) {
    int type = 0;
    int holder = -1;
    int current = 0;
    driver.get_pointer_attribute(&type, api::pointer_memory_type, address);
    driver.get_pointer_attribute(&holder, api::pointer_device_ordinal, address);
    return driver.get_device(&current) == cu::success && type == api::memory_on_device && holder == current;
}

Arguments with_base(const Invocation& call, const Block& block) {
    Arguments arguments = call.arguments;
    arguments[0] = block.base();
    return arguments;
}

}  // namespace

/// XLA refuses a buffer that is less aligned than the driver's own.
Word Guard::fence_alignment() const {
    constexpr Word drivers = 256;
    return (std::atomic_ref(process_->record->frameworks_loaded) & ~pytorch_bit) != 0 ? drivers : least_alignment;
}

bool Guard::allocate_padded(Invocation& call, Block& block) {
    Arguments padded = call.arguments;
    const bool is_pitched = call.call.effect == Effect::allocate_pitched;
    if (is_pitched) {
        padded[3] += (padding + padded[2] - 1) / padded[2];
    } else {
        padded[1] += padding;
    }
    if (!call.run(padded)) return false;
    block.start = call.output() + front_padding;
    if (is_pitched) block.bytes = call.output(1) * call.arguments[3];
    const bool in_stream = block.stream != 0;
    const auto slot =
        !in_stream || is_on_current_device(call.driver, block.start)
            ? block.zones->arm({block.start, block.start + block.bytes, block.serial, zone_bytes, zone_bytes},
                               in_stream ? call.stream : block.zones->own_stream())
            : std::nullopt;
    block.slot = slot.value_or(0);
    if (!slot) block.zones = nullptr;
    return true;
}

bool Guard::allocate_fenced(Invocation& call, Block& block) {
    // The widest that cuMemAllocPitch has been seen to give, and so as good for any use.
    constexpr Word pitch_alignment = 512;
    const bool is_pitched = call.call.effect == Effect::allocate_pitched;
    const Word pitch = round_up(call.arguments[2], pitch_alignment);
    Allocation wanted = block;
    if (is_pitched) wanted.bytes = pitch * call.arguments[3];
    auto zones = process_->fences->lend(call.driver, wanted, {fence_alignment()});
    if (!zones) return false;
    zones->serial = block.serial;
    block.start = zones->start;
    block.bytes = wanted.bytes;
    block.is_fenced = true;
    // One that is ordered in a stream changes hands as a tensor does, and has no slot.
    const auto slot = block.stream == 0 ? block.zones->arm(*zones, block.zones->own_stream()) : std::nullopt;
    block.slot = slot.value_or(0);
    if (!slot) block.zones = nullptr;
    if (is_pitched) call.output(1) = pitch;
    return call.finish(cu::success);
}

void Guard::allocate(Invocation& call) {
    constexpr std::uint64_t largest = std::uint64_t{1} << 60U;
    // A framework's segment is padded only for the sake of its first tensor's front zone, and that can cost 2 MiB.
    constexpr unsigned most_padded_segments = 64;
    const Word context = call.driver.current_context();
    const bool in_stream = call.call.effect == Effect::allocate_in_stream;
    const Origin origin = origin_of_call();
    const bool is_segment = this_thread.wants_no_fence ||
                            (origin == Origin::framework && std::atomic_ref(process_->record->guards_tensors) != 0);
    const auto leave_unguarded = [&](Unguarded reason) {
        if (call.run() && call.bytes != 0 && !is_segment) count(reason);
        if (process_->fences != nullptr && !in_stream) process_->fences->measure(call.driver);
    };
    if (in_stream ? call.is_captured() : process_->captures != 0) return leave_unguarded(Unguarded::in_capture);
    if (in_stream && has_shareable_pool_) return leave_unguarded(Unguarded::shared);
    if (!in_stream) release_deferred();

    Block block{describe(call.bytes, in_stream ? call.stream : 0, call.hook.call, call.place), context,
                zones_of(call.driver, context)};
    block.serial = ++serials_;
    if (!block.zones || call.arguments[0] == 0 || call.bytes == 0 || call.bytes > largest ||
        (is_segment && segments_++ >= most_padded_segments))
        return leave_unguarded(Unguarded::no_room);
    const Word own_stream = block.zones->own_stream();
    // A vendor's library may read past its own memory, or hand it to another process.
    const bool wants_fence = process_->fences != nullptr && !is_segment && origin != Origin::vendor &&
                             (!in_stream || (!has_remote_pool_ && is_in_context(call, context)));
    if (!(wants_fence && allocate_fenced(call, block)) && !allocate_padded(call, block))
        return leave_unguarded(Unguarded::no_room);
    if (process_->fences != nullptr && !in_stream && !block.is_fenced) process_->fences->measure(call.driver);
    // The program may use it next on any stream.
    if (!in_stream) call.driver.wait_for_stream(own_stream);
    if (!block.zones && !block.is_fenced) return count(Unguarded::no_room);
    call.output() = block.start;
    if (!is_segment) std::atomic_ref(process_->record->guarded)++;
    blocks_.add(std::move(block));
}

void Guard::stop_scanning(const Block& block) {
    if (!block.zones) return;
    const Driver& driver = block.zones->driver();
    const InContext in_context(driver, block.context);
    // The scans that are queued must still see the zones, and those that start meanwhile must end before they go.
    driver.wait_for_context();
    block.zones->disarm(block.slot, block.zones->own_stream());
    driver.wait_for_stream(block.zones->own_stream());
    driver.wait_for_context();
    block.zones->release(block.slot);
}

void Guard::release(const Block& block) {
    stop_scanning(block);
    if (block.is_fenced) return process_->fences->release(block.start, block.freed_by, block.freed);
    const InContext in_context(block.zones->driver(), block.context);
    block.zones->driver().free(block.base());
}

bool Guard::release_deferred() {
    std::unique_lock lock(mutex_);
    const std::vector<Block> blocks = std::exchange(freed_in_capture_, {});
    lock.unlock();
    for (const Block& block : blocks) release(block);
    return !blocks.empty();
}

void Guard::free(Invocation& call) {
    auto block = blocks_.find(call.arguments[0]);
    if (!block || block->start != call.arguments[0]) return void(call.run());
    blocks_.remove(block->start);
    block->freed_by = call.hook.call;
    block->freed = call.place;
    // To stop scanning it we must wait for the GPU, which a graph capture forbids.
    if (process_->captures != 0 && (block->zones || block->is_fenced)) {
        const std::lock_guard lock(mutex_);
        freed_in_capture_.push_back(*block);
        return void(call.finish(cu::success));
    }
    if (block->is_fenced) {
        const InContext in_context(call.driver, block->context);
        call.finish(call.driver.wait_for_context());
        surface_fault(call);
        // After a fault it must stay as the kernel found it, for the report.
        if (call.code == cu::success) release(*block);
        return;
    }
    stop_scanning(*block);
    if (block->is_exported) {
        const InContext in_context(call.driver, block->context);
        erase_label(call.driver, *block);
    }
    call.run(with_base(call, *block));
}

void Guard::free_in_stream(Invocation& call, Work& work) {
    const auto block = blocks_.find(call.arguments[0]);
    if (!block || block->start != call.arguments[0]) return void(call.run());
    // A graph can free only what a graph allocated, so the driver will refuse, and the block stays.
    if (work.is_captured) return void(call.run(with_base(call, *block)));
    blocks_.remove(block->start);
    if (block->is_fenced) {
        stop_scanning(*block);
        process_->fences->take_back(block->start, call.stream_in(work.context), call.hook.call, call.place);
        return void(call.finish(cu::success));
    }
    Trail& trail = trail_of(call, work.context);
    if (!block->zones || block->context != work.context || trail.reached == nullptr ||
        !is_in_context(call, work.context)) {
        stop_scanning(*block);
        return void(call.run(with_base(call, *block)));
    }
    const Arguments arguments = with_base(call, *block);
    Invocation padded(call.process, call.hook, arguments);
    const std::lock_guard lock(trail.mutex);
    block->zones->disarm(block->slot, call.stream);
    if (run_on_trail(padded, trail, work, true) &&
        block->zones->scan(call.stream, trail.last_launch, trail.device_address, trail.index % bits_for_streams)) {
        note_breadcrumb(*process_, trail);
        block->zones->release(block->slot, {&trail, trail.last_launch});
    }
    call.finish(padded.code);
}

}  // namespace cuwhy::tracer
