#include "tracer/objects.hpp"

#include <vector>

#include "base/clock.hpp"

namespace cuwhy::tracer {

namespace {

std::size_t index_of(ObjectKind kind) {
    return static_cast<std::size_t>(kind);
}

}  // namespace

bool is_routine_kernel(std::string_view name) {
    // Symbols spell each name with its length in front.
    constexpr auto pytorchs = std::to_array<std::string_view>(
        {"29vectorized_elementwise_kernel", "27unrolled_elementwise_kernel", "18elementwise_kernel",
         "29elementwise_kernel_with_index", "13reduce_kernel", "25multi_tensor_apply_kernel", "CatArrayBatchedCopy",
         "layer_norm", "softmax_warp"});
    constexpr auto nvidias = std::to_array<std::string_view>(
        {"splitKreduce", "nvjet_", "_xmma_", "cutlass_80_", "_fort_native_sdpa_", "5cudnn6fusion", "13pytorch_flash"});
    const auto is_in_name = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
    constexpr auto cubs =
        std::to_array<std::string_view>({"DeviceRadixSort", "DeviceScan", "DeviceCompactInit", "DeviceUniqueByKey"});
    // A user's own kernel can have such a name too. PyTorch's softmax is outside its namespace.
    const bool is_pytorchs = is_in_name("2at6native") || is_in_name("SoftMax_cu");
    return (is_pytorchs && std::ranges::any_of(pytorchs, is_in_name) && !is_in_name("cross_entropy")) ||
           (name.starts_with("_ZN14at_cuda_detail3cub") && std::ranges::any_of(cubs, is_in_name)) ||
           std::ranges::any_of(nvidias, is_in_name) || name.starts_with("cupy_");
}

void Objects::add(Word handle, Object object) {
    if (object.kind == ObjectKind::memory) {
        forget(ObjectKind::memory, handle);
        memory_.erase(memory_.lower_bound(handle), memory_.lower_bound(handle + object.bytes));
        ++erasures_;
        memory_.emplace(handle, std::move(object));
        return;
    }
    if (object.module != 0) kernels_by_module_.emplace(object.module, handle);
    handles_[index_of(object.kind)].insert_or_assign(handle, std::move(object));
}

Object* Objects::find(ObjectKind kind, Word handle, Word* start) {
    if (kind == ObjectKind::memory) return find_memory(handle, start);
    Object* const* known = shortcuts_.find(handle);
    return known != nullptr && (*known)->kind == kind ? *known : search(kind, handle);
}

Object* Objects::search(ObjectKind kind, Word handle) {
    auto& table = handles_[index_of(kind)];
    const auto found = table.find(handle);
    if (found == table.end()) return nullptr;
    return handle != 0 ? shortcuts_[handle] = &found->second : &found->second;
}

Object* Objects::find_memory(Word address, Word* start) {
    constexpr Word smallest_segment = Word{2} << 20U;
    const auto holds_it = [&](const auto& entry) { return address - entry.first < entry.second.bytes; };
    RecentMemory& recent = recent_memory_[address / smallest_segment % recent_memories];
    if (recent.erasures != erasures_ || !holds_it(*recent.entry)) {
        const auto next = memory_.upper_bound(address);
        if (next == memory_.begin() || !holds_it(*std::prev(next))) return nullptr;
        recent = {erasures_, &*std::prev(next)};
    }
    if (start != nullptr) *start = recent.entry->first;
    return &recent.entry->second;
}

void Objects::forget(ObjectKind kind, Word handle) {
    Word start = handle;
    if (find(kind, handle, &start) == nullptr) return;
    shortcuts_.erase(handle);
    ++erasures_;
    kind == ObjectKind::memory ? memory_.erase(start) : handles_[index_of(kind)].erase(start);
}

void Objects::mark_ended(Word handle, Object& object, CallIndex call, const Place& place) {
    if (!object.alive) return;
    object.alive = false;
    object.ended_by = call;
    object.ended = place;
    object.ended_at = wall_clock();
    recently_ended_.emplace_back(object.kind, handle);
    if (object.kind != ObjectKind::module) return;
    for (auto [entry, last] = kernels_by_module_.equal_range(handle); entry != last; ++entry) {
        Object* kernel = find(ObjectKind::kernel, entry->second);
        if (kernel != nullptr && kernel->module == handle) mark_ended(entry->second, *kernel, call, place);
    }
    kernels_by_module_.erase(handle);
}

void Objects::end(ObjectKind kind, Word handle, CallIndex call, const Place& place) {
    constexpr std::size_t most_graves = 65536;
    if (Object* object = find(kind, handle)) mark_ended(handle, *object, call, place);
    const auto bury_members = [&](auto& table) {
        for (auto& [member, object] : table) {
            if (object.context == handle) mark_ended(member, object, call, place);
        }
    };
    if (kind == ObjectKind::context) {
        std::ranges::for_each(handles_, bury_members);
        bury_members(memory_);
    }
    for (; recently_ended_.size() > most_graves; recently_ended_.pop_front()) {
        const auto [old_kind, old_handle] = recently_ended_.front();
        if (const Object* old = find(old_kind, old_handle); old != nullptr && !old->alive) forget(old_kind, old_handle);
    }
}

std::vector<Word> Objects::primary_contexts(int device) const {
    std::vector<Word> found;
    for (const auto& [handle, object] : handles_[index_of(ObjectKind::context)]) {
        if (object.primary_of == device && object.alive) found.push_back(handle);
    }
    return found;
}

}  // namespace cuwhy::tracer
