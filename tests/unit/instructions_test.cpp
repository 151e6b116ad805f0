#include "nvidia/instructions.hpp"

#include <gtest/gtest.h>

#include <array>

namespace cuwhy::nvidia {
namespace {

TEST(Instructions, AreReadAsNvdisasmReadsThem) {
    struct Sample {
        const char* text;
        std::uint64_t low;
        std::uint64_t high;
        bool writes;
        unsigned address;
        std::int32_t offset;
        unsigned results;
    };
    constexpr unsigned none = MemoryInstruction::no_register;
    const auto samples = std::to_array<Sample>({
        {"75 LDG.128 R16, [R4+0x640]", 0x0006400004107381, 0x000ea200001eed00, false, 4, 0x640, 4},
        {"75 STG.U8 [R14.64+UR4+0x3]", 0x000003090e008986, 0x0011e8000c10e104, true, none, 3, 0},
        {"75 RED [R6+0x4]", 0x000004140600798e, 0x000fe80000114100, true, 6, 4, 0},
        {"75 ATOMG R0, [R2+0x1c]", 0x00001c17020073a8, 0x000e2800001f47ff, true, 2, 0x1c, 2},
        {"80 LDG.64 R18, [R16.64+0x48]", 0x0000480410127981, 0x000f62000c1e1b00, false, 16, 0x48, 2},
        {"80 STG [R6.64+0x24]", 0x0000241306007986, 0x0005e8000c101904, true, 6, 0x24, 0},
        {"80 LDGSTS.128 [R11], [R6.64]", 0x00000000060b7fae, 0x000fe8000b901c44, false, 6, 0, 0},
        {"90 LD R12, [R4.64+0x10]", 0x00001008040c7980, 0x000ea8000c101900, false, 4, 0x10, 1},
        {"90 ST [R4.64]", 0x0000000304007985, 0x000fe8000c101908, true, 4, 0, 0},
        {"90 REDG.F32 [R8.64+0x134]", 0x00013403080079a6, 0x0005e8000c10f388, true, 8, 0x134, 0},
        {"90 ATOMG.CAS R4, [R10+0x8]", 0x000008120a0473a9, 0x000f2800001ee113, true, 10, 8, 2},
        {"100 ATOMG.F32 R20, [R10.64+0x1c]", 0x80001c030a1479a3, 0x000ee8000c1ef308, true, 10, 0x1c, 2},
        {"120 ATOM R8, [R8.64]", 0x800000000808798a, 0x000f2200081ef108, true, 8, 0, 2},
        {"120 STG.128 [R12.64+0x20]", 0x000020040c007986, 0x0043e8000c101d08, true, 12, 0x20, 0},
    });
    for (const Sample& sample : samples) {
        const auto read = decode_memory_instruction(sample.low, sample.high);
        ASSERT_TRUE(read) << sample.text;
        EXPECT_EQ(std::tie(read->writes, read->address_register, read->offset, read->results),
                  std::tie(sample.writes, sample.address, sample.offset, sample.results))
            << sample.text;
    }
}

TEST(Instructions, HaveTheirGuardAndTheirResult) {
    const auto load = decode_memory_instruction(0x0000000802128981, 0x000ea2000c1e1900);  // @!P0 LDG R18, [R2.64]
    EXPECT_EQ(std::tuple(load->predicate, load->is_negated, load->first_result), std::tuple(0U, true, 18U));
    EXPECT_FALSE(decode_memory_instruction(0x0000000407027825, 0x001fcc00078e0202));  // IMAD.WIDE
}

}  // namespace
}  // namespace cuwhy::nvidia
