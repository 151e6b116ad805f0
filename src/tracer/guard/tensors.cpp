#include "tracer/guard/tensors.hpp"

namespace cuwhy::tracer {

void Tensors::note_usage(Word address, std::int64_t bytes) {
    if (bytes < 0) return remove(address);
    const std::lock_guard lock(mutex_);
    tensors_[address] = {{address, static_cast<std::uint64_t>(bytes)}};
}

void Tensors::add_padded(Allocation tensor, bool has_padded_neighbours) {
    note_use();
    const std::lock_guard lock(mutex_);
    Tensor& entry = tensors_[tensor.start];
    entry = {std::move(tensor), true, has_padded_neighbours};
}

void Tensors::remove(Word start) {
    const std::lock_guard lock(mutex_);
    tensors_.erase(start);
}

std::optional<Given> Tensors::find(Word address) const {
    const std::lock_guard lock(mutex_);
    const auto found = entry_before(tensors_, address + zone_bytes);
    if (found == tensors_.end() || !found->second.is_padded || !found->second.is_near(address)) return std::nullopt;
    const Tensor& tensor = found->second;
    const Tensor* previous = found != tensors_.begin() ? &std::prev(found)->second : nullptr;
    const bool is_front_free = tensor.has_padded_neighbours &&
                               (previous == nullptr || previous->start + previous->bytes + zone_bytes <= tensor.start);
    return Given{tensor,
                 {tensor.start, tensor.start + tensor.bytes, 0,
                  static_cast<std::uint16_t>(is_front_free ? zone_bytes : 0), zone_bytes}};
}

std::vector<Word> Tensors::newest(Word stream) const {
    constexpr std::size_t most = 64;
    std::vector<const Tensor*> found;
    const std::lock_guard lock(mutex_);
    for (const auto& [start, tensor] : tensors_) {
        if (tensor.is_padded && tensor.stream == stream) found.push_back(&tensor);
    }
    std::vector<Word> starts(std::min(found.size(), most));
    std::ranges::partial_sort(found, found.begin() + std::ssize(starts), std::greater(), &Tensor::after_work);
    for (std::size_t at = 0; at < starts.size(); ++at) starts[at] = found[at]->start;
    return starts;
}

}  // namespace cuwhy::tracer
