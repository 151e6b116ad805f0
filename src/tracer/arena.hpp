#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <memory_resource>

#include "tracer/hot_path.hpp"

/// Room for what every launch and tensor touches. The program's own work empties the processor's caches in between, so
/// the cost is in misses: here it all lies in a few huge pages. What is taken is never given back.
namespace cuwhy::tracer {

/// Null once it is used up.
RARELY_CALLED void* take_from_arena(std::size_t bytes) noexcept;
bool is_in_arena(const void* memory) noexcept;

/// For containers. Both go on with the heap.
std::pmr::memory_resource* arena_resource();

template <typename Value>
struct ArenaAllocator {
    using value_type = Value;

    ArenaAllocator() = default;
    template <typename Other>
    explicit ArenaAllocator(const ArenaAllocator<Other>& /*other*/) {}

    Value* allocate(std::size_t count) {
        void* memory = take_from_arena(count * sizeof(std::array<Value, 1>));
        return memory != nullptr ? static_cast<Value*>(memory) : std::allocator<Value>().allocate(count);
    }
    void deallocate(Value* values, std::size_t count) {
        if (!is_in_arena(static_cast<const void*>(values))) std::allocator<Value>().deallocate(values, count);
    }
    bool operator==(const ArenaAllocator&) const = default;
};

template <typename Value, typename... Arguments>
Value* make_for_ever(Arguments&&... arguments) {
    return new (ArenaAllocator<Value>().allocate(1)) Value(std::forward<Arguments>(arguments)...);
}

/// The first few thousand of each type last for ever, so that their pointers are copied with no count to change.
template <typename Value, typename... Arguments>
std::shared_ptr<Value> make_lasting(Arguments&&... arguments) {
    constexpr unsigned most = 4096;
    static constinit std::atomic<unsigned> made;
    void* memory = made < most && made.fetch_add(1) < most ? take_from_arena(sizeof(Value)) : nullptr;
    if (memory == nullptr) return std::make_shared<Value>(std::forward<Arguments>(arguments)...);
    return {std::shared_ptr<void>(), new (memory) Value(std::forward<Arguments>(arguments)...)};
}

}  // namespace cuwhy::tracer
