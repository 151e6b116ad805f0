#pragma once

#include <array>
#include <cstdint>
#include <span>

/// The host's side of memory.ptx.
namespace cuwhy::kernels {

constexpr unsigned block_threads = 256;
constexpr std::uint64_t block_bytes = 8192;

/// No two addresses get the same word, so a write that lands in the wrong place shows too.
struct Pattern {
    std::uint64_t seed = 0;
    std::uint64_t flip = 0;

    [[nodiscard]] constexpr std::uint64_t at(std::uint64_t address) const {
        return (((address / 8) + seed) * 0x9E3779B97F4A7C15) ^ flip;
    }
    [[nodiscard]] constexpr Pattern inverse() const { return {seed, ~flip}; }
    /// What `to` holds after this pattern was copied there from `from`.
    [[nodiscard]] constexpr Pattern moved(std::uint64_t from, std::uint64_t to) const {
        return {seed + (from / 8) - (to / 8), flip};
    }
};

/// Each even pass has a new pattern and the next its inverse, so that every bit is tried both ways.
constexpr Pattern pattern_of_pass(std::uint64_t pass) {
    const Pattern even{((pass / 2) + 1) * 0xD1342543DE82EF95, 0};
    return pass % 2 == 0 ? even : even.inverse();
}

struct Mismatch {
    std::uint64_t address;
    std::uint64_t expected;
    std::uint64_t found;
    std::uint64_t sm;  ///< the one that read it
};

struct Mismatches {
    static constexpr std::uint64_t most = 1'000'000;  ///< the count stops soon after this

    std::uint64_t count = 0;
    std::array<Mismatch, 8> first{};
};

/// What the kernels do, for words on the host that stand for those at `address`.
void fill_words(std::span<std::uint64_t> words, std::uint64_t address, Pattern pattern);
Mismatches verify_words(std::span<const std::uint64_t> words, std::uint64_t address, Pattern pattern);

}  // namespace cuwhy::kernels
