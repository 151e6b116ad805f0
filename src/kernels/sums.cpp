#include "kernels/sums.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "kernels/pattern.hpp"

namespace cuwhy::kernels {
namespace {

/// A thread's four values.
using Chain = std::array<std::uint32_t, 4>;

Problem chain_problem(std::uint32_t seed, std::uint32_t rounds, int operations_per_round, auto make_input, auto run) {
    Problem problem{{}, rounds, 1.0 * block_threads * rounds * operations_per_round, 0};
    std::mt19937 random(seed);
    for (std::uint64_t thread = 0; thread < block_threads; ++thread) {
        Chain chain{};
        for (auto& value : chain) value = problem.inputs.emplace_back(make_input(static_cast<std::uint32_t>(random())));
        run(chain, rounds);
        problem.answer += ((chain[0] ^ chain[1]) + (chain[2] ^ chain[3])) * ((2 * thread) + 1);
    }
    return problem;
}

/// For a whole number that FP16 can hold.
std::uint32_t half_bits(int value) {
    if (value == 0) return 0;
    const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    return (bits >> 31U << 15U) | (((bits & 0x7fffffffU) >> 13U) - ((127U - 15U) << 10U));
}

}  // namespace

Problem integer_problem(std::uint32_t seed) {
    const auto run = [](Chain& chain, std::uint32_t rounds) {
        auto [a, b, c, d] = chain;
        while (rounds-- > 0) {
            a = (a * 0x2C9277B5U) + d;
            b ^= a >> 15U;
            c = (c * 0x5F356495U) + b;
            d += static_cast<std::uint32_t>((c * std::uint64_t{0x9E3779B9}) >> 32U);
        }
        chain = {a, b, c, d};
    };
    return chain_problem(seed, 2048, 8, std::identity(), run);
}

Problem fp32_problem(std::uint32_t seed) {
    const auto from_1_to_1_5 = [](std::uint32_t bits) { return std::bit_cast<std::uint32_t>(1.0F) | (bits >> 10U); };
    const auto run = [](Chain& chain, std::uint32_t rounds) {
        auto values = std::bit_cast<std::array<float, 4>>(chain);
        for (std::uint32_t step = 0; step < 2 * rounds; ++step) {
            for (float& x : values) x = std::fma(x, x, -1.9F);
        }
        chain = std::bit_cast<Chain>(values);
    };
    return chain_problem(seed, 1024, 16, from_1_to_1_5, run);
}

Problem tensor_problem(std::uint32_t seed) {
    constexpr std::size_t rows = 64;
    constexpr std::size_t columns = 128;
    constexpr std::size_t depth = 16;
    constexpr int largest = 15;
    constexpr int rounds = 1024;
    // Tensor cores of different ages round differently, but none has to round whole numbers this small.
    static_assert(depth * largest * largest * rounds < 1U << 22U);

    std::mt19937 random(seed);
    std::vector<int> values((rows + columns) * depth);
    for (int& value : values) value = static_cast<int>(random() % ((2 * largest) + 1)) - largest;
    Problem problem{{}, rounds, 2.0 * rows * columns * depth * rounds, 0};
    for (std::size_t at = 0; at < values.size(); at += 2)
        problem.inputs.push_back(half_bits(values[at]) | (half_bits(values[at + 1]) << 16U));
    for (std::size_t row = 0; row < rows; ++row) {
        for (std::size_t column = 0; column < columns; ++column) {
            const auto a = std::span(values).subspan(row * depth, depth);
            const auto b = std::span(values).subspan((rows + column) * depth, depth);
            const int result = std::inner_product(a.begin(), a.end(), b.begin(), 0) * rounds;
            const std::uint64_t bits = std::bit_cast<std::uint32_t>(static_cast<float>(result));
            problem.answer += bits * bits;
        }
    }
    return problem;
}

void Marks::add(std::span<const BlockSum> sums, std::uint64_t answer) {
    blocks += sums.size();
    for (const BlockSum& block : sums) {
        if (block.has_run == 1) sms.insert(block.sm);
        if (block.has_run == 1 && block.sum == answer) continue;
        const std::uint32_t sm = block.has_run == 1 ? block.sm : no_sm;
        ++wrong.try_emplace(sm, Wrong{0, answer, block.sum}).first->second.blocks;
    }
}

}  // namespace cuwhy::kernels
