// Keeps the padding out of sight wherever the driver speaks of a whole allocation.
#include "tracer/guard/guard.hpp"

namespace cuwhy::tracer {
namespace {

/// An IPC handle opens at the driver's address. This, in the padding there, tells the other side to move on.
struct Label {
    std::array<std::uint64_t, 2> magic{0x7975672d79687763, 0x9E3779B97F4A7C15};
    std::uint64_t bytes = 0;
};

/// On a stream of its own, so that it waits for none of the program's work.
template <typename Copy>
bool copy_aside(const Driver& driver, Copy copy) {
    const BesideCaptures beside(driver);
    Word stream = 0;
    const bool copied = driver.make_stream(&stream, api::stream_non_blocking) == cu::success &&
                        copy(stream) == cu::success && driver.wait_for_stream(stream) == cu::success;
    if (stream != 0) driver.destroy_stream(stream);
    return copied;
}

void write_label(const Driver& driver, const Block& block, const Label& label) {
    copy_aside(driver, [&](Word stream) { return driver.copy_to_device(block.base(), &label, sizeof label, stream); });
}

void correct_attribute(int attribute, Word where, const Block& block) {
    if (where != 0 && attribute == api::pointer_range_start) *reinterpret_cast<Word*>(where) = block.start;
    if (where != 0 && attribute == api::pointer_range_size) *reinterpret_cast<Word*>(where) = block.bytes;
}

}  // namespace

bool Guard::leaves_its_block(const Invocation& call) const {
    if (call.bytes == 0) return false;
    return std::ranges::any_of(std::array{call.role('D'), call.role('R')}, [&](Word address) {
        return address != 0 && blocks_.is_out_of_bounds(address, call.bytes);
    });
}

void Guard::correct_range(Invocation& call) {
    const Effect effect = call.call.effect;
    const Arguments& arguments = call.arguments;
    const auto block =
        call.run() ? blocks_.find(arguments[effect == Effect::pointer_attributes ? 3 : 2]) : std::nullopt;
    if (!block) return;
    if (effect == Effect::address_range) {
        if (arguments[0] != 0) call.output(0) = block->start;
        if (arguments[1] != 0) call.output(1) = block->bytes;
    } else if (effect == Effect::pointer_attribute) {
        correct_attribute(static_cast<int>(arguments[1]), arguments[0], *block);
    } else {
        for (std::uint32_t at = 0; at < static_cast<std::uint32_t>(arguments[0]); ++at)
            correct_attribute((&call.output<int>(1))[at], (&call.output(2))[at], *block);
    }
}

void Guard::export_memory(Invocation& call) {
    auto block = blocks_.find(call.arguments[1]);
    if (process_->fences != nullptr && process_->fences->find(call.arguments[1])) {
        if (!call.run()) std::atomic_ref(process_->record->fence.refused_exports)++;
        return;
    }
    Arguments arguments = call.arguments;
    if (block) arguments[1] = block->base();
    if (!call.run(arguments) || !block || block->is_exported) return;
    write_label(call.driver, *block, {.bytes = block->bytes});
    // Another process's kernels can reach it now, and ours would be blamed for them. The slot is never used again,
    // which saves waiting for the scans under way.
    if (block->zones) block->zones->disarm(block->slot, block->zones->own_stream());
    block->zones = nullptr;
    block->is_exported = true;
    blocks_.add(std::move(*block));
    count(Unguarded::shared);
    std::atomic_ref(process_->record->padded_exports)++;
}

void Guard::erase_label(const Driver& driver, const Block& block) {
    write_label(driver, block, {.magic = {}});
}

void Guard::import_memory(Invocation& call) {
    if (!call.run()) return;
    const Word base = call.output();
    Label label{.magic = {}};
    const auto read = [&](Word stream) { return call.driver.copy_to_host(&label, base, sizeof label, stream); };
    if (!copy_aside(call.driver, read) || label.magic != Label{}.magic) return;
    call.output() = base + front_padding;
    std::atomic_ref(process_->record->padded_imports)++;
    blocks_.add({{call.output(), label.bytes}, call.driver.current_context()});
}

void Guard::close_import(Invocation& call) {
    // A handle can be opened several times, and each must be closed at the driver's address.
    const auto block = blocks_.find(call.arguments[0]);
    Arguments arguments = call.arguments;
    if (block) arguments[0] = block->base();
    int type = 0;
    if (call.run(arguments) && block &&
        call.driver.get_pointer_attribute(&type, api::pointer_memory_type, block->base()) != cu::success)
        blocks_.remove(block->start);
}

}  // namespace cuwhy::tracer
