#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <vector>

/// The host's side of arithmetic.ptx and tensor_*.ptx.
namespace cuwhy::kernels {

/// One task for each block of a kernel, and the sum that the CPU gets for it.
struct Problem {
    std::vector<std::uint32_t> inputs;
    std::uint32_t rounds = 0;
    double operations = 0;
    std::uint64_t answer = 0;
};

Problem integer_problem(std::uint32_t seed);
Problem fp32_problem(std::uint32_t seed);
Problem tensor_problem(std::uint32_t seed);

struct BlockSum {
    std::uint64_t sum;
    std::uint32_t sm;
    std::uint32_t has_run;
};

/// What each SM made of its blocks.
struct Marks {
    static constexpr std::uint32_t no_sm = ~0U;  ///< for a block that left nothing

    struct Wrong {
        std::uint64_t blocks = 0;
        std::uint64_t expected = 0;  ///< of the first
        std::uint64_t found = 0;
    };

    void add(std::span<const BlockSum> sums, std::uint64_t answer);

    std::uint64_t blocks = 0;
    std::set<std::uint32_t> sms;
    std::map<std::uint32_t, Wrong> wrong;  ///< by SM
};

}  // namespace cuwhy::kernels
