#include <algorithm>

#include "analysis/hardware/faults.hpp"
#include "analysis/log/quotes.hpp"
#include "analysis/log/smi_table.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "causes/cause.hpp"
#include "facts/active_queries.hpp"

namespace cuwhy::causes::pcie_degraded {
namespace {

constexpr const char* advice = "if that does not fix it, reseat the card and its riser, or try another slot";

/// NVML gives the card's own width as the most, even in a slot that is wired for less.
Faults lost_lanes(const Hardware& hardware, const Card& card) {
    const GpuHealth& health = card.health;
    const bool was_tested = card.tested != nullptr && host_link_of(*hardware.machine->test, *card.tested) != nullptr;
    if (!health.link_width || !health.widest_link || (!was_tested && health.busy_percent.value_or(0) == 0)) return {};
    const auto slot = card.path != nullptr ? card.path->slot_width : std::nullopt;
    const unsigned possible = std::min(*health.widest_link, slot.value_or(*health.widest_link));
    const bool peer_is_wider = std::ranges::any_of(
        hardware.peers_of(card), [&](const Card* peer) { return peer->health.link_width > health.link_width; });
    if (*health.link_width == 0 || *health.link_width >= possible || (!slot && !peer_is_wider)) return {};
    return {
        {.severity = Severity::warning,
         .confidence = slot ? Confidence::likely : Confidence::possible,
         .action = Action::reboot,
         .summary = formatted("the PCIe link of {} has {} of its {} lanes", card.name(), *health.link_width, possible),
         .evidence = {nvml_evidence(formatted(
             "the link is x{} {}", *health.link_width,
             was_tested ? "during the test's copies" : formatted("while the GPU is {}% busy", *health.busy_percent)))},
         .advice = advice}};
}

Faults faults_of(const Hardware& hardware, const Card& card) {
    Faults faults = lost_lanes(hardware, card);
    const auto& health = hardware.machine->health;
    if (!card.health.replays || !health || !health->uptime_seconds) return faults;
    // The count only grows, so it is judged as a rate. Training the link adds some at the boot.
    const double rate = static_cast<double>(*card.health.replays) / std::max(1.0, *health->uptime_seconds / 3600);
    if (rate <= hardware.policy->pcie_replays_per_hour) return faults;
    faults.push_back(
        {.severity = Severity::warning,
         .confidence = Confidence::likely,
         .action = Action::reboot,
         .summary = formatted("the PCIe link of {} has had to resend {:.0f} packets an hour", card.name(), rate),
         .evidence = {nvml_evidence(formatted("{} replays; the threshold is {} an hour", *card.health.replays,
                                              hardware.policy->pcie_replays_per_hour))},
         .advice = advice});
    return faults;
}

Findings narrow_at(const Log& log, const Event& line, std::string summary) {
    Finding finding = finding_at(log, line, Confidence::likely, std::move(summary));
    finding.severity = Severity::warning;
    return {finding};
}

Findings fewer_lanes(const Log& log, const Event& width, const Event* widest) {
    if (widest == nullptr || parse_number(width.value(1)) >= parse_number(widest->value(1))) return {};
    return narrow_at(log, width,
                     formatted("a GPU's PCIe link has {} of its {} lanes", width.value(1), widest->value(1)));
}

/// From `nvidia-smi -q`, its CSV, or lspci.
Findings narrow_link(const Log& log) {
    Findings findings;
    const Event* widest = nullptr;
    for (const Event* width : values_under(log, "Link Width")) {
        if (width->value(0) == "Max") widest = width;
        if (log.has(Sign::q_busy)) append(findings, fewer_lanes(log, *width, widest));
    }
    for (const auto& width : log.all(Sign::csv_width)) {
        const auto in_its_row = [&](const Event& other) {
            return other.when.file == width.when.file && other.when.line == width.when.line;
        };
        const auto is_widest = [&](const Event& other) { return in_its_row(other) && other.value(0) == "max"; };
        if (std::ranges::any_of(log.all(Sign::q_busy), in_its_row))
            append(findings, fewer_lanes(log, width, find_first(log.all(Sign::csv_width), is_widest)));
    }
    for (const auto& link : log.all(Sign::pci_narrow)) {
        const Event* device = last_before(log.all(Sign::pci_device), link);
        if (device != nullptr && device->value(1) == "NVIDIA")
            append(findings, narrow_at(log, link, "a GPU's PCIe link is down to x" + link.value(0)));
    }
    return findings;
}

Findings rule(const Hardware& hardware) {
    return judge_cards(hardware, Id::pcie_degraded, faults_of);
}

}  // namespace

constexpr Cause cause{
    .title = "A GPU's PCIe link is narrow or has errors",
    .symptoms = "Slow transfers, a link narrower than its maximum, or PCIe bus errors.",
    .explanation = "The card is badly seated, or a riser or slot is at fault.",
    .remedy = "Reseat the card and its riser, or try another slot.",
    .quiet_when =
        "The GPU is idle, when links narrow and slow down to save power; the slot has no more lanes; or replays are "
        "rare.",
    .on_log = narrow_link,
    .on_hardware = rule,
};

}  // namespace cuwhy::causes::pcie_degraded
