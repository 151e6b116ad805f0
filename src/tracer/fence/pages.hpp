#pragma once

#include <optional>
#include <vector>

#include "tracer/guard/allocation.hpp"

namespace cuwhy::tracer {

/// The least that the driver maps.
constexpr std::uint64_t page_bytes = std::uint64_t{2} << 20U;
/// What the widest load needs. More would leave room for a read past the end to go unnoticed.
constexpr Word least_alignment = 16;

constexpr std::uint64_t round_up(std::uint64_t bytes, std::uint64_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

/// Mapped memory in the middle of a far larger range of addresses that stays unmapped.
class Pages {
public:
    /// The first of `devices` holds it, and all may use it. Nothing if the driver has no room.
    static std::optional<Pages> map(const Driver& driver, std::uint64_t bytes, const std::vector<int>& devices);

    [[nodiscard]] Word start() const { return start_; }
    [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
    [[nodiscard]] std::uint64_t reach() const { return reach_; }
    [[nodiscard]] bool is_mapped() const { return is_mapped_; }
    [[nodiscard]] bool is_on_host() const { return is_on_host_; }
    [[nodiscard]] bool is_open() const { return opening_ != 0; }

    void admit(const std::vector<int>& devices) const;
    /// Maps `spare` beside it, on the side of the fence, for reading only.
    void open(Word spare, FenceSide side, int device);

    // For the rest, nothing on the GPU may be using it.
    void close();
    /// Keeps its addresses, and the contents of this part.
    bool move_to_host(const Span& part, Word stream, const std::vector<int>& devices);
    void unmap();
    /// Afterwards its addresses can be handed out again.
    void give_up();

private:
    bool map_memory(Word memory, const std::vector<int>& devices);

    const Driver* driver_ = nullptr;
    Word start_ = 0;
    std::uint64_t bytes_ = 0;
    std::uint64_t reach_ = 0;
    Word opening_ = 0;
    bool is_mapped_ = false;
    bool is_on_host_ = false;
};

/// A handle to physical memory; 0 if there is no room.
Word make_memory(const Driver& driver, std::uint64_t bytes, api::MemoryLocation location);

}  // namespace cuwhy::tracer
