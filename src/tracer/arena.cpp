#include "tracer/arena.hpp"

#include <sys/mman.h>

#include <array>
#include <cstdint>

#include "tracer/hot_path.hpp"

namespace cuwhy::tracer {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20U;
constexpr std::size_t arena_bytes = 4 * huge_page;

/// It takes no memory until it is touched.
std::array<char, arena_bytes + huge_page> arena_room;
std::atomic<std::size_t> arena_used;

char* arena_start() {
    return arena_room.data() + (-reinterpret_cast<std::uintptr_t>(arena_room.data()) % huge_page);
}

}  // namespace

void* take_from_arena(std::size_t bytes) noexcept {
    const std::size_t rounded = (bytes + cache_line - 1) / cache_line * cache_line;
    if (arena_used + rounded > arena_bytes) return nullptr;
    const std::size_t offset = arena_used.fetch_add(rounded);
    if (offset == 0) madvise(arena_start(), arena_bytes, MADV_HUGEPAGE);
    return offset + rounded <= arena_bytes ? arena_start() + offset : nullptr;
}

std::pmr::memory_resource* arena_resource() {
    class Resource : public std::pmr::memory_resource {
        // A pool asks for chunks that are aligned to their blocks' size, and never gives them back while it lives.
        void* do_allocate(std::size_t bytes, std::size_t alignment) override {
            std::size_t room = bytes + alignment;
            void* memory = ArenaAllocator<char>().allocate(room);
            return std::align(alignment, bytes, memory, room);
        }
        void do_deallocate(void* /*memory*/, std::size_t /*bytes*/, std::size_t /*alignment*/) override {}
        [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
    };
    static Resource* const one = new Resource;
    return one;
}

bool is_in_arena(const void* memory) noexcept {
    return reinterpret_cast<std::uintptr_t>(memory) - reinterpret_cast<std::uintptr_t>(arena_start()) < arena_bytes;
}

}  // namespace cuwhy::tracer
