#include "nvidia/nvml_values.hpp"

#include <array>

#include "base/ranges.hpp"
#include "base/text.hpp"

namespace cuwhy::nvidia::nvml {
namespace {

constexpr auto recoveries = std::to_array<Recovery>({
    {0, XidRemedy::none, "nothing", ""},
    {1, XidRemedy::reset, "a reset", ""},
    {2, XidRemedy::reboot, "a reboot of the node", ""},
    {3, XidRemedy::rerun, "its peer-to-peer traffic stopped", "end the jobs that use several GPUs, then check again"},
    {4, XidRemedy::reset, "a reset once its work has ended", ""},
    {5, XidRemedy::rerun, "its IMEX domain recovered", "first restart nvidia-imex on the domain's nodes"},
    {6, XidRemedy::reboot, "a reset of its PCIe bus", ""},
    {7, XidRemedy::reboot, "a reboot of the whole system", ""},
});

struct EnumRow {
    std::string_view name;
    unsigned last;
};

constexpr auto enum_rows = std::to_array<EnumRow>({
    {"compute mode", 3},
    {"virtualization mode", 4},
    {"fabric state", 3},
    {"NVLink state", 3},
    {"peer-to-peer status", 6},
    {"type of value", 6},
});

constexpr auto mask_fields = std::to_array<FabricField>({
    {"degraded bandwidth", 0, 0x3, "sbs", "it has lost bandwidth"},
    {"route recovery", 2, 0x3, "sls", "a route is being recovered"},
    {"unhealthy route", 4, 0x3, "sbs", "a route is broken"},
    {"access timeout recovery", 6, 0x3, "sls", "it is recovering from a timeout"},
    {"incorrect configuration", 8, 0xf, "ssbbbbbbbb", "its configuration is wrong"},
    {"partition assigned", 12, 0x3, "ssl", "it is in no partition"},
    {"Global Fabric Manager state", 14, 0x3, "ssl", "the Global Fabric Manager is disconnected"},
    // The last value is for links that an administrator switched off.
    {"access capacity", 18, 0x7, "ssls", "its capacity is limited"},
});

}  // namespace

const Recovery* find_recovery(std::uint64_t code) {
    return find_first(recoveries, [&](const Recovery& recovery) { return recovery.code == code; });
}

std::string_view name_of(Enum which) {
    return enum_rows.at(static_cast<std::size_t>(which)).name;
}

bool is_known(Enum which, std::uint64_t value) {
    return value <= enum_rows.at(static_cast<std::size_t>(which)).last;
}

std::uint64_t unknown_clock_reasons(std::uint64_t reasons) {
    constexpr std::uint64_t known = 0x7ff;  // beside the slowdowns, only idleness and limits that were set on purpose
    return reasons & ~known;
}

FabricGrade FabricField::grade_in(unsigned mask) const {
    const unsigned value = value_in(mask);
    return value < grades.size() ? static_cast<FabricGrade>(std::string_view("slb").find(grades[value]))
                                 : FabricGrade::unknown;
}

std::span<const FabricField> fabric_fields() {
    return mask_fields;
}

unsigned unknown_fabric_bits(unsigned mask) {
    for (const auto& field : mask_fields) mask &= ~(field.width << field.shift);
    return mask;
}

unsigned usual_nvlinks(std::string_view name) {
    constexpr auto models = std::to_array<std::pair<std::string_view, unsigned>>(
        {{"a100", 12}, {"h100", 18}, {"h200", 18}, {"b200", 18}, {"b300", 18}, {"gb200", 18}, {"gb300", 18}});
    std::string text = lowercase(name);
    if (contains(text, "pcie") || contains(text, "nvl") || text.starts_with("grid")) return 0;
    std::ranges::replace(text, '-', ' ');
    const auto parts = words(text);
    const auto* model = find_first(models, [&](const auto& one) { return holds(parts, one.first); });
    if (model == nullptr || (model->first == "a100" && !contains(text, "sxm"))) return 0;
    return model->second;
}

}  // namespace cuwhy::nvidia::nvml
