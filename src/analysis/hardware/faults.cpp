#include "analysis/hardware/faults.hpp"

#include <array>

#include "analysis/active/active_faults.hpp"
#include "analysis/advice.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "nvidia/errors.hpp"
#include "nvidia/nvml_health_abi.hpp"

namespace cuwhy {
namespace {

Finding finding_of(Faults faults, const Card& card, const Place& place) {
    constexpr std::size_t most_evidence = 5;
    std::ranges::stable_sort(faults, [](const Fault& a, const Fault& b) {
        return std::pair(a.severity, b.action) < std::pair(b.severity, a.action);
    });
    const Fault& worst = faults.front();
    Finding finding{.severity = card.is_elsewhere ? Severity::note : worst.severity,
                    .confidence = worst.confidence,
                    .owner = worst.severity == Severity::note ? Owner::user : Owner::admin,
                    .summary = worst.summary + (card.is_elsewhere ? "; that GPU is not one of those given to you" : ""),
                    .fix = steps_for(worst, card, place),
                    .subject = {.gpu = card.uuid.empty() ? card.address : card.uuid, .process = worst.process},
                    .action = worst.action};
    if (card.is_switch) finding.subject = {};
    finding.stands_alone = finding.severity == Severity::note;
    for (auto& fault : faults) append(finding.evidence, std::move(fault.evidence));
    while (finding.evidence.size() > most_evidence) finding.evidence.pop_back();
    if (finding.severity == Severity::error) finding.workaround = {"rerun on another GPU or node"};
    return finding;
}

}  // namespace

std::optional<Action> action_of(nvidia::XidRemedy remedy) {
    if (remedy == nvidia::XidRemedy::none) return std::nullopt;
    constexpr std::array actions{Action::rerun, Action::reset, Action::reboot, Action::replace};
    return actions.at(static_cast<std::size_t>(remedy) - 1);
}

Steps steps_for(const Fault& fault, const Card& card, const Place& place) {
    Steps steps;
    const std::string gpu = !card.address.empty() ? card.address : card.index ? std::to_string(*card.index) : "INDEX";
    switch (fault.action) {
        case Action::rerun:
            return {"rerun: " + (fault.advice.empty() ? "the GPU itself needs nothing" : fault.advice)};
        case Action::reset:
            steps = {formatted("reset: {}stop the processes on {} and run this, or else reboot:", on_the_host(place),
                               card.is_switch ? "every GPU" : "the GPU"),
                     step::run("sudo nvidia-smi --gpu-reset" + (card.is_switch ? "" : " -i " + shell_quoted(gpu)))};
            break;
        case Action::reboot:
            steps = {"reboot: take the node out of service and restart it"};
            break;
        case Action::replace:
            steps = {formatted("replace: take it out of service, and {}make the report that its vendor will ask for:",
                               on_the_host(place)),
                     step::run("sudo nvidia-bug-report.sh")};
            break;
    }
    if (!fault.advice.empty()) steps.push_back(fault.advice);
    return steps;
}

Findings judge_cards(const Hardware& hardware, Id cause, CardRule rule) {
    Findings findings;
    for (const auto& card : hardware.cards) {
        Faults faults = rule != nullptr ? rule(hardware, card) : Faults{};
        append(faults, xid_faults(hardware, card, cause));
        append(faults, active_faults(hardware, card, cause));
        if (!faults.empty()) findings.push_back(finding_of(std::move(faults), card, hardware.machine->place));
    }
    return findings;
}

std::string_view describe_slowdowns(std::uint64_t reasons) {
    using namespace nvidia::nvml::clocks;
    if ((reasons & power_brake) != 0) return "the power supply's brake";
    return (reasons & (software_thermal | hardware_thermal)) != 0 ? "heat" : "heat or its power supply";
}

Evidence nvml_evidence(const std::string& text) {
    return {Source::probe, "NVML: " + text};
}

Evidence nvml_error_evidence(int code) {
    return {Source::probe, "NVML returned " + nvidia::describe_nvml_error(code)};
}

}  // namespace cuwhy
