// The active test's checking code, on data that is spoilt here.
#include <gtest/gtest.h>

#include "kernels/pattern.hpp"
#include "kernels/sums.hpp"
#include "nvidia/throughput.hpp"
#include "read/active/sensors.hpp"

namespace cuwhy::kernels {
namespace {

constexpr std::uint64_t some_address = 0x7f00'0000'0000;

TEST(Pattern, EveryFlippedBitIsFound) {
    std::vector<std::uint64_t> words(64);
    for (std::uint64_t bit = 0; bit < 64; ++bit) {
        fill_words(words, some_address, pattern_of_pass(bit));
        words[bit] ^= std::uint64_t{1} << bit;
        const Mismatches found = verify_words(words, some_address, pattern_of_pass(bit));
        ASSERT_EQ(found.count, 1U);
        EXPECT_EQ(found.first[0].address, some_address + (8 * bit));
        EXPECT_EQ(found.first[0].expected ^ found.first[0].found, std::uint64_t{1} << bit);
    }
}

TEST(Pattern, AStuckAddressLineOrALostWriteIsFound) {
    std::vector<std::uint64_t> words(64);
    fill_words(words, some_address, pattern_of_pass(0));
    for (std::uint64_t line = 3; line < 48; ++line)
        EXPECT_EQ(verify_words(words, some_address ^ (std::uint64_t{1} << line), pattern_of_pass(0)).count, 64U);
    for (std::uint64_t pass = 1; pass < 8; ++pass)
        EXPECT_EQ(verify_words(words, some_address, pattern_of_pass(pass)).count, 64U);
    EXPECT_EQ(pattern_of_pass(4).at(some_address), ~pattern_of_pass(5).at(some_address));
}

TEST(Marks, AWrongSumNamesItsSmAndALostBlockNone) {
    Marks marks;
    marks.add(std::to_array<BlockSum>({{7, 0, 1}, {6, 5, 1}, {9, 5, 1}, {7, 0, 0}}), 7);
    ASSERT_EQ(marks.wrong.size(), 2U);
    EXPECT_EQ(marks.wrong.at(5).blocks, 2U);
    EXPECT_EQ(marks.wrong.at(5).found, 6U);
    EXPECT_EQ(marks.wrong.at(Marks::no_sm).blocks, 1U);
}

TEST(Timings, OneOddSampleDecidesNothing) {
    Timings timings;
    timings.add(1, {nvidia::nvml::clocks::hardware_slowdown, 300, {}});
    for (int done = 0; done < 4; ++done) timings.add(100, {0, 1980, {}});
    const Rate rate = timings.rate(Measure::fp32);
    EXPECT_EQ(rate.per_second, 100);
    EXPECT_EQ(rate.clock_reasons, 0U);
    EXPECT_EQ(rate.sm_mhz, 1980U);
}

TEST(Timings, ALongBurnIsJudgedByItsEnd) {
    Timings timings;
    for (int done = 0; done < 5000; ++done) timings.add(done < 4800 ? 100 : 40, {});
    EXPECT_EQ(timings.rate(Measure::tensor).per_second, 40);
    EXPECT_FALSE(timings.rate(Measure::tensor).clock_reasons);
}

TEST(Throughput, ItGivesTheA100sPublishedPeaks) {
    constexpr double cycles = 108 * 1410e6;
    EXPECT_NEAR(cycles * nvidia::fp32_per_cycle(80, "NVIDIA A100-SXM4-40GB"), 19.5e12, 0.1e12);
    EXPECT_NEAR(cycles * nvidia::tensor_per_cycle(80, "NVIDIA A100-SXM4-40GB"), 312e12, 1e12);
    EXPECT_NEAR(nvidia::memory_bytes_per_second(1215, 5120), 1555e9, 1e9);
    EXPECT_NEAR(nvidia::pcie_bytes_per_second(4, 16), 31.5e9, 0.1e9);
}

}  // namespace
}  // namespace cuwhy::kernels
