#include "tracer/guard/tensors.hpp"

namespace cuwhy::tracer {

void Tensors::drop_freed() {
    std::erase_if(starts_, [&](Word start) {
        if (!tensors_.find(start)->is_freed) return false;
        tensors_.erase(start);
        return true;
    });
}

Tensors::Tensor& Tensors::new_entry(Word start) {
    constexpr std::size_t freed_always_kept = 4096;
    if (tensors_.size() > freed_always_kept + (2 * live_)) drop_freed();
    starts_.insert(start);
    return tensors_[start];
}

void Tensors::add(Tensor tensor) {
    if (tensor.start == 0) return;
    Tensor* entry = tensors_.find(tensor.start);
    if (entry == nullptr || entry->is_freed) ++live_;
    if (entry == nullptr) entry = &new_entry(tensor.start);
    *entry = std::move(tensor);
}

void Tensors::note_usage(Word address, std::int64_t bytes) {
    if (bytes < 0) return remove(address);
    const std::lock_guard lock(mutex_);
    add({{address, static_cast<std::uint64_t>(bytes)}});
}

void Tensors::add_padded(Allocation tensor, bool has_padded_neighbours) {
    note_use();
    const std::lock_guard lock(mutex_);
    add({std::move(tensor), true, has_padded_neighbours});
}

void Tensors::remove(Word start) {
    const std::lock_guard lock(mutex_);
    Tensor* tensor = tensors_.find(start);
    if (tensor != nullptr && !std::exchange(tensor->is_freed, true)) --live_;
}

const Tensors::Tensor* Tensors::live_before(Word address) {
    for (auto next = starts_.upper_bound(address); next != starts_.begin();) {
        const auto start = std::prev(next);
        if (const Tensor* tensor = tensors_.find(*start); !tensor->is_freed) return tensor;
        tensors_.erase(*start);
        starts_.erase(start);
    }
    return nullptr;
}

std::optional<Given> Tensors::find(Word address) {
    const std::lock_guard lock(mutex_);
    const Tensor* found = live_before(address + zone_bytes);
    if (found == nullptr || !found->is_padded || !found->is_near(address)) return std::nullopt;
    // A copy, since the next look can move the entries.
    const Tensor tensor = *found;
    const Tensor* previous = live_before(tensor.start - 1);
    const bool is_front_free = tensor.has_padded_neighbours &&
                               (previous == nullptr || previous->start + previous->bytes + zone_bytes <= tensor.start);
    return Given{tensor,
                 {tensor.start, tensor.start + tensor.bytes, 0,
                  static_cast<std::uint16_t>(is_front_free ? zone_bytes : 0), zone_bytes}};
}

bool Tensors::has_range(Word address, std::uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    const Tensor* found = tensors_.find(address);
    if (found == nullptr || found->is_freed) found = live_before(address);
    return found != nullptr && found->is_padded && found->holds(address, bytes);
}

std::vector<Word> Tensors::newest(Word stream) const {
    constexpr std::size_t most = 64;
    std::vector<const Tensor*> found;
    const std::lock_guard lock(mutex_);
    tensors_.each([&](Word /*start*/, const Tensor& tensor) {
        if (tensor.is_padded && !tensor.is_freed && tensor.stream == stream) found.push_back(&tensor);
    });
    std::vector<Word> starts(std::min(found.size(), most));
    std::ranges::partial_sort(found, found.begin() + std::ssize(starts), std::greater(), &Tensor::after_work);
    for (std::size_t at = 0; at < starts.size(); ++at) starts[at] = found[at]->start;
    return starts;
}

}  // namespace cuwhy::tracer
