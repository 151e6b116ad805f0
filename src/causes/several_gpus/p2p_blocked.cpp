#include "analysis/active/active_faults.hpp"
#include "analysis/log/quotes.hpp"
#include "base/ranges.hpp"
#include "causes/cause.hpp"

namespace cuwhy::causes::p2p_blocked {
namespace {

/// The GPUs whose traffic with each other the driver would send over PCIe.
std::vector<const Card*> pcie_peers(const Hardware& hardware) {
    std::vector<const Card*> cards;
    for (const auto& card : hardware.cards) {
        if (card.path != nullptr && card.health.offers_p2p && card.health.nvlinks_up.value_or(0) == 0)
            cards.push_back(&card);
    }
    const bool offered = std::ranges::any_of(cards, [](const Card* card) { return *card->health.offers_p2p; });
    return offered && cards.size() > 1 ? cards : std::vector<const Card*>{};
}

Findings redirected(const std::vector<const Card*>& cards) {
    Strings ports;
    for (const Card* card : cards) {
        const auto shares_switch = [&](const Card* other) {
            return other != card && other->path->pcie_switch == card->path->pcie_switch;
        };
        if (!std::ranges::any_of(cards, shares_switch)) continue;
        for (const auto& port : card->path->acs_ports.value_or(Strings{})) {
            if (!holds(ports, port)) ports.push_back(port);
        }
    }
    if (ports.empty()) return {};
    return {{.severity = Severity::warning,
             .summary = "PCIe ACS sends traffic between GPUs on one switch through the CPU, which slows or stalls it",
             .evidence = {{Source::file, "ACS redirection is on at " + join(ports, ", ")}},
             .fix = {"reboot: turn ACS off in the firmware, unless virtual machines here need it"}}};
}

/// Many machines work with a translating IOMMU, so it takes a logged fault to make it more than a note.
Findings translated(const std::vector<const Card*>& cards, const FaultLog& log) {
    if (std::ranges::none_of(cards, [](const Card* card) { return card->path->iommu_translates; })) return {};
    Finding finding{
        .severity = Severity::note,
        .confidence = Confidence::possible,
        .summary = "the IOMMU translates the GPUs' addresses, which on some machines stalls traffic between them",
        .evidence = {{Source::file, "the GPUs' IOMMU groups are of type DMA, not identity"}},
        .fix = {"reboot: add iommu=pt to the kernel's command line"}};
    for (const auto& fault : log.iommu_faults) {
        if (std::ranges::count(cards, fault.address, &Card::address) == 0) continue;
        finding.severity = Severity::warning;
        finding.confidence = Confidence::likely;
        finding.summary = "the IOMMU has blocked a GPU's direct access to another device";
        finding.evidence.push_back({Source::kernel_log, "kernel log: " + fault.message});
        break;
    }
    return {finding};
}

/// What copies really did says more than what the settings suggest.
Findings tested(const Hardware& hardware) {
    Findings findings = judge_cards(hardware, Id::p2p_blocked, nullptr);
    if (findings.size() > 1) {
        findings.resize(1);
        findings.front().subject = {};
    }
    append(findings, all_reduce_findings(*hardware.machine, Id::p2p_blocked));
    return findings;
}

Findings rule(const Hardware& hardware) {
    if (Findings findings = tested(hardware); !findings.empty()) return findings;
    const auto cards = pcie_peers(hardware);
    if (cards.empty() || hardware.machine->variables.get("NCCL_P2P_DISABLE") == "1") return {};
    Findings findings = redirected(cards);
    append(findings, translated(cards, hardware.machine->health->log.or_empty()));
    for (auto& finding : findings) {
        finding.workaround = {"if jobs on several GPUs hang:", step::set("NCCL_P2P_DISABLE", "1")};
        finding.action = Action::reboot;
    }
    return findings;
}

Findings log_rule(const Log& log) {
    for (const auto& fault : log.all(Sign::iommu_fault)) {
        const auto is_its = [&](const Event& gpu) { return lowercase(gpu.value(0)) == fault.value(0); };
        if (std::ranges::any_of(log.all(Sign::gpu_address), is_its))
            return {
                finding_at(log, fault, Confidence::likely, "the IOMMU blocks a GPU's direct access to another device")};
    }
    return {};
}

}  // namespace

constexpr Cause cause{
    .title = "Direct traffic between GPUs is blocked",
    .symptoms = "A hang in the first collective with the GPUs at 100%, or `IO_PAGE_FAULT` in the kernel log.",
    .explanation = "The IOMMU or PCIe ACS redirects transfers between GPUs, though the driver offers them.",
    .remedy = "Set `NCCL_P2P_DISABLE=1` for now. To fix it, boot with `iommu=pt` and turn ACS off in the firmware.",
    .quiet_when =
        "The GPUs use NVLink, the driver offers no P2P, or this is a virtual machine. NCCL merely says that it does "
        "not use P2P.",
    .on_log = log_rule,
    .on_hardware = rule,
    .usual_owner = Owner::user,
    .usual_fix =
        [] {
            return Steps{"have the machine booted with iommu=pt and ACS off. Until then:",
                         step::set("NCCL_P2P_DISABLE", "1")};
        },
};

}  // namespace cuwhy::causes::p2p_blocked
