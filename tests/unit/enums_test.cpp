// Reads the enums in NVIDIA's headers as text, so that a member that a newer release adds fails a test.
#include <gtest/gtest.h>

#include <map>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "nvidia/cuda_abi.hpp"
#include "nvidia/errors.hpp"
#include "nvidia/nvml_values.hpp"
#include "read/log/regex.hpp"

#if defined(CUWHY_CUDA_FOLDER) && defined(CUWHY_NVML_FOLDER)
namespace cuwhy::nvidia {
namespace {

struct Member {
    std::string name;
    std::uint64_t value;
    std::string comment;  ///< what stands between it and the member before
};

/// The enumerators and numeric macros whose names match `pattern`. One without a number follows the one before.
std::vector<Member> members(const std::string& folder, const std::string& header, const std::string& pattern) {
    const logs::Regex definition("^\\s*(?:#define +)?(" + pattern + ")\\b\\s*=?\\s*(0x[0-9a-fA-F]+|\\d+|,|$)");
    const std::string text = read_input(join_path(folder, header), 16 * mebibyte).value();
    std::vector<Member> found;
    std::string comment;
    for (const auto line : split(text, '\n')) {
        const auto match = definition.search(line);
        if (!match) {
            if (contains(line, "/**")) comment.clear();
            comment += " " + std::string(trim(line.substr(line.find('*') + 1)));
            continue;
        }
        const auto& values = match->captures.values;
        const std::string number = values.size() > 1 ? values[1] : "";
        const auto value = parse_number<std::uint64_t>(number, number.starts_with("0x") ? 16 : 10);
        if (!values[0].ends_with("_COUNT"))
            found.push_back({values[0], value.value_or(found.empty() ? 0 : found.back().value + 1), comment});
    }
    EXPECT_GE(found.size(), 2U) << header << " has no " << pattern;
    return found;
}

std::vector<Member> nvml_members(const std::string& pattern) {
    return members(CUWHY_NVML_FOLDER, "nvml.h", pattern);
}

TEST(Enums, EachErrorHasItsName) {
    for (const auto& [name, value, comment] : members(CUWHY_CUDA_FOLDER, "cuda.h", "CUDA_ERROR_\\w+"))
        EXPECT_EQ(describe_cuda_error(static_cast<int>(value)), formatted("{} ({})", value, name));
    for (const auto& [name, value, comment] : nvml_members("NVML_ERROR_\\w+"))
        EXPECT_EQ(describe_nvml_error(static_cast<int>(value)), formatted("{} ({})", value, name));
    for (const auto& member : members(CUWHY_CUDA_FOLDER, "driver_types.h", "cudaError(?!ApiFailureBase)[A-Z]\\w+")) {
        const auto is_same = [&](const RuntimeError& error) {
            return error.name == member.name && std::cmp_equal(error.code, member.value);
        };
        EXPECT_TRUE(std::ranges::any_of(runtime_errors(), is_same)) << member.name;
    }
}

TEST(Enums, NoNumberInUseIsTakenForAnOldOne) {
    auto all = members(CUWHY_CUDA_FOLDER, "cuda.h", "CUDA_ERROR_\\w+");
    append(all, members(CUWHY_CUDA_FOLDER, "driver_types.h", "cudaError[A-Z]\\w+"));
    for (const auto& [name, value, comment] : all) {
        if (contains(comment, "deprecated")) continue;
        EXPECT_EQ(current_runtime_code(static_cast<int>(value)), value) << name;
    }
}

TEST(Enums, ErrorsThatNeedANewProcessAreSticky) {
    for (const auto& [name, value, comment] : members(CUWHY_CUDA_FOLDER, "cuda.h", "CUDA_ERROR_\\w+")) {
        if (!contains(comment, "relaunched") || contains(comment, "synchronous error")) continue;
        EXPECT_TRUE(cu::is_sticky(static_cast<int>(value))) << name;
    }
}

TEST(Enums, EachStateIsKnown) {
    using enum nvml::Enum;
    const std::map<nvml::Enum, std::string> prefixes{
        {compute, "NVML_COMPUTEMODE_"},     {virtualization, "NVML_GPU_VIRTUALIZATION_MODE_"},
        {fabric, "NVML_GPU_FABRIC_STATE_"}, {nvlink, "NVML_NVLINK_STATE_"},
        {p2p, "NVML_P2P_STATUS_"},          {value_type, "NVML_VALUE_TYPE_"}};
    for (const auto& [which, prefix] : prefixes) {
        for (const auto& member : nvml_members(prefix + "\\w+"))
            EXPECT_TRUE(is_known(which, member.value)) << member.name;
        EXPECT_FALSE(is_known(which, 50));
    }
    for (const auto& member : nvml_members("nvmlClocks(?:Event|Throttle)Reason\\w+"))
        EXPECT_EQ(nvml::unknown_clock_reasons(member.value), 0U) << member.name;
}

TEST(Enums, EachRecoveryActionHasTheRemedyThatItsNameGives) {
    for (const auto& [name, value, comment] : nvml_members("NVML_GPU_RECOVERY_ACTION_\\w+")) {
        const nvml::Recovery* recovery = nvml::find_recovery(value);
        ASSERT_NE(recovery, nullptr) << name;
        EXPECT_EQ(recovery->remedy == XidRemedy::none, name.ends_with("NONE")) << name;
        EXPECT_EQ(recovery->remedy >= XidRemedy::reset, name.ends_with("RESET") || name.ends_with("REBOOT")) << name;
        EXPECT_TRUE(recovery->remedy == XidRemedy::reboot || !name.ends_with("REBOOT")) << name;
    }
}

TEST(Enums, EachValueOfTheFabricsHealthIsGraded) {
    const std::string stem = "NVML_GPU_FABRIC_HEALTH_MASK_";
    const auto all = nvml_members(stem + "\\w+");
    for (const auto& shift : nvml_members(stem + "SHIFT_\\w+")) {
        const std::string part = shift.name.substr(stem.size() + std::string_view("SHIFT_").size());
        const auto fields = nvml::fabric_fields();
        const auto* field = find_first(fields, [&](const nvml::FabricField& one) { return one.shift == shift.value; });
        ASSERT_NE(field, nullptr) << shift.name;
        for (const auto& [name, value, comment] : all) {
            EXPECT_TRUE(name != formatted("{}WIDTH_{}", stem, part) || field->width == value) << name;
            if (!name.starts_with(stem + part)) continue;
            const auto grade = field->grade_in(static_cast<unsigned>(value << shift.value));
            EXPECT_NE(grade, nvml::FabricGrade::unknown) << name;
            EXPECT_TRUE(grade == nvml::FabricGrade::sound || !name.ends_with("NOT_SUPPORTED")) << name;
        }
    }
    for (const auto& [name, value, comment] : nvml_members("NVML_GPU_FABRIC_HEALTH_SUMMARY_\\w+")) {
        const auto grade = nvml::fabric_summary.grade_in(static_cast<unsigned>(value));
        EXPECT_NE(grade, nvml::FabricGrade::unknown) << name;
        EXPECT_EQ(grade == nvml::FabricGrade::sound, name.ends_with("_HEALTHY") || name.ends_with("SUPPORTED")) << name;
    }
}

}  // namespace
}  // namespace cuwhy::nvidia
#else
TEST(Enums, InNvidiasHeaders) {
    GTEST_SKIP() << "needs cuda.h and nvml.h: `make tools` fetches them";
}
#endif
