// A newer driver can say things that this program has never heard of. None of them passes for health.
#include "analysis/hardware/faults.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "nvidia/errors.hpp"
#include "nvidia/nvml_abi.hpp"
#include "nvidia/nvml_values.hpp"

namespace cuwhy {
namespace {

Strings unknown_fabric_values(const NvmlGpu& gpu) {
    namespace nvml = nvidia::nvml;
    Strings values;
    if (!gpu.fabric_status) return values;
    const auto note = [&](const nvml::FabricField& field, unsigned mask) {
        if (field.grade_in(mask) == nvml::FabricGrade::unknown)
            values.push_back(formatted("{} for the fabric's {}", field.value_in(mask), field.name));
    };
    const unsigned mask = gpu.fabric_health_mask.value_or(0);
    for (const auto& field : nvml::fabric_fields()) note(field, mask);
    note(nvml::fabric_summary, gpu.fabric_health_summary.value_or(0));
    // A field has bits set when all is well too, so the driver's own summary can vouch for a new one.
    if (nvml::unknown_fabric_bits(mask) != 0 && gpu.fabric_health_summary != nvml::fabric_healthy)
        values.push_back(formatted("bits {:#x} in the fabric's health mask", nvml::unknown_fabric_bits(mask)));
    return values;
}

Strings unknown_values(const Hardware& hardware, const Card& card) {
    const GpuHealth& health = card.health;
    Strings values = health.unknown_values.value_or(Strings{});
    if (card.nvml != nullptr) {
        append(values, card.nvml->unknown_values.value_or(Strings{}));
        append(values, unknown_fabric_values(*card.nvml));
    }
    if (health.recovery_action && nvidia::nvml::find_recovery(*health.recovery_action) == nullptr)
        values.push_back(formatted("recovery action {}", *health.recovery_action));
    if (const auto bits = nvidia::nvml::unknown_clock_reasons(health.clock_reasons.value_or(0)); bits != 0)
        values.push_back(formatted("clock event reason {:#x}", bits));
    for (const int code : health.errors) {
        if (!nvidia::is_nvml_error(code)) values.push_back(formatted("NVML error {}", code));
    }
    for (const int number : unknown_xids(hardware, card)) values.push_back(formatted("Xid {}", number));
    return values;
}

Strings failed_queries(const Hardware& hardware, const Card& card) {
    namespace nvml = nvidia::nvml;
    Strings reasons;
    for (const int code : {nvml::insufficient_power, nvml::timeout, nvml::interrupt_trouble}) {
        if (card.nvml != nullptr && card.returned(code))
            reasons.push_back("NVML returned " + nvidia::describe_nvml_error(code));
    }
    // An older driver has no such query, and says so.
    const bool has_failed = std::ranges::any_of(card.health.errors, [](int code) {
        return code != nvml::invalid_argument && code != nvml::no_permission && code != nvml::corrupted_inforom;
    });
    const bool peers_tell =
        std::ranges::any_of(hardware.peers_of(card), [](const Card* peer) { return peer->health.nvlinks_up > 0U; });
    if ((has_failed || peers_tell) && !card.health.nvlinks_up && card.answers() && hardware.is_on_switches(card) &&
        card.nvml != nullptr && !card.nvml->mig_enabled)
        reasons.emplace_back("NVML did not say whether its NVLinks are up");
    return reasons;
}

}  // namespace

std::vector<Unchecked> unknown_health(const Hardware& hardware) {
    std::vector<Unchecked> list;
    for (const auto& card : hardware.cards) {
        if (card.is_elsewhere) continue;
        Strings reasons = failed_queries(hardware, card);
        if (const Strings values = unknown_values(hardware, card); !values.empty())
            reasons.push_back(
                formatted("the driver reports {}, which this cuwhy does not know", join(values, " and ")));
        if (!reasons.empty()) list.push_back({"the state of " + card.name(), join(reasons, "; ")});
    }
    return list;
}

}  // namespace cuwhy
