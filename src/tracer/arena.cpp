#include "tracer/arena.hpp"

#include <sys/mman.h>

#include <array>
#include <cstdint>

namespace cuwhy::tracer {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20U;
constexpr std::size_t arena_bytes = 2 * huge_page;

/// It takes no memory until it is touched.
std::array<char, arena_bytes + huge_page> arena_room;
std::atomic<std::size_t> arena_used;

char* arena_start() {
    return arena_room.data() + (-reinterpret_cast<std::uintptr_t>(arena_room.data()) % huge_page);
}

}  // namespace

void* take_from_arena(std::size_t bytes) noexcept {
    constexpr std::size_t cache_line = 64;
    const std::size_t rounded = (bytes + cache_line - 1) / cache_line * cache_line;
    if (arena_used + rounded > arena_bytes) return nullptr;
    const std::size_t offset = arena_used.fetch_add(rounded);
    if (offset == 0) madvise(arena_start(), arena_bytes, MADV_HUGEPAGE);
    return offset + rounded <= arena_bytes ? arena_start() + offset : nullptr;
}

bool is_in_arena(const void* memory) noexcept {
    return reinterpret_cast<std::uintptr_t>(memory) - reinterpret_cast<std::uintptr_t>(arena_start()) < arena_bytes;
}

}  // namespace cuwhy::tracer
