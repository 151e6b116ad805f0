#include "tracer/guard/blocks.hpp"

namespace cuwhy::tracer {

void Blocks::add(Block block) {
    const std::lock_guard lock(mutex_);
    if (const auto old = blocks_.find(block.start); old != blocks_.end()) take_out(old);
    const Word start = block.start;
    blocks_.emplace(start, std::move(block));
}

std::optional<Block> Blocks::find(Word address) const {
    const std::lock_guard lock(mutex_);
    const auto found = entry_before(blocks_, address);
    return found != blocks_.end() && found->second.holds(address) ? std::optional(found->second) : std::nullopt;
}

bool Blocks::is_out_of_bounds(Word address, std::uint64_t bytes) const {
    const std::lock_guard lock(mutex_);
    const auto found = entry_before(blocks_, address + front_padding);
    if (found == blocks_.end()) return false;
    const Block& block = found->second;
    const Word end = block.start + block.bytes;
    return address < end + zone_bytes && (address < block.start || address > end || bytes > end - address);
}

void Blocks::take_out(Position position) {
    constexpr std::size_t most_remembered = 65536;
    if (past_.size() == most_remembered) past_.pop_front();
    past_.emplace_back(position->second.serial, position->second);
    blocks_.erase(position);
}

void Blocks::remove(Word start) {
    const std::lock_guard lock(mutex_);
    if (const auto found = blocks_.find(start); found != blocks_.end()) take_out(found);
}

void Blocks::forget(Word context) {
    const std::lock_guard lock(mutex_);
    for (auto next = blocks_.begin(); next != blocks_.end();) {
        const auto position = next++;
        Block& block = position->second;
        if (block.context != context) continue;
        // Stream-ordered memory is the device's, and outlives the context.
        if (calls[block.made_by].effect == Effect::allocate_in_stream) {
            block.zones = nullptr;
        } else {
            take_out(position);
        }
    }
}

std::optional<Allocation> Blocks::with_serial(std::uint32_t serial) const {
    const std::lock_guard lock(mutex_);
    for (const auto& [start, block] : blocks_) {
        if (block.serial == serial) return block;
    }
    const auto found = std::find_if(past_.rbegin(), past_.rend(), [&](const auto& one) { return one.first == serial; });
    return found != past_.rend() ? std::optional(found->second) : std::nullopt;
}

}  // namespace cuwhy::tracer
