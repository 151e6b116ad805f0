#include "analysis/active/active_faults.hpp"
#include "analysis/active/speeds.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "facts/active_queries.hpp"

namespace cuwhy {
namespace {

double share_reached(const Shortfall& shortfall) {
    return shortfall.speed.per_second / (shortfall.is_below_design ? *shortfall.speed.ceiling : *shortfall.of_siblings);
}

Evidence shortfall_evidence(const Shortfall& shortfall) {
    const Speed& speed = shortfall.speed;
    std::string text = formatted("{}: {}", describe(speed.measure), describe_speed(speed.measure, speed.per_second));
    if (speed.ceiling) {
        text += formatted("; {} allows {}", speed.link.empty() ? "its design" : speed.link,
                          describe_speed(speed.measure, *speed.ceiling));
    }
    if (shortfall.of_siblings) text += "; its siblings reach " + describe_speed(speed.measure, *shortfall.of_siblings);
    return {Source::probe, text};
}

Evidence slowdown_evidence(const Strain& strain) {
    return nvml_evidence(formatted("the clock event reasons were {:#x} during the test{}", strain.slowdowns,
                                   strain.hottest ? formatted(", at up to {} C", *strain.hottest) : ""));
}

/// Grades the fault by what NVML saw meanwhile.
void add_reason(Fault& fault, const BurnReport& report, const Shortfall& worst) {
    const Rate* rate = find_first(report.rates, [&](const Rate& one) { return one.measure == worst.speed.measure; });
    if (rate == nullptr) {
        fault.confidence = Confidence::possible;
        fault.action = Action::rerun;
        fault.advice = "a busy host, or confidential computing, also slows copies; if neither fits, reseat the card";
    } else if (report.strain.slowdowns != 0) {
        fault.summary += formatted(", as {} slows it down", describe_slowdowns(report.strain.slowdowns));
        fault.confidence = Confidence::confirmed;
        fault.action = Action::rerun;
        fault.evidence.insert(fault.evidence.begin(), slowdown_evidence(report.strain));
        fault.advice = slowdown_advice;
    } else if (ran_at_low_clock(report.design, *rate)) {
        fault.confidence = Confidence::possible;
        fault.evidence.insert(
            fault.evidence.begin(),
            nvml_evidence(formatted("the SMs ran at {} of {} MHz and the memory at {} of {} MHz, with no reason given",
                                    rate->sm_mhz.value_or(0), report.design.sm_mhz, rate->memory_mhz.value_or(0),
                                    report.design.memory_mhz)));
        fault.advice = "first see whether someone locked its clocks: `nvidia-smi -rgc` and `-rmc` free them";
    } else if (worst.is_below_design) {
        fault.severity = Severity::error;
    }
}

Fault slow_gpu(const Hardware& hardware, const Card& card, std::vector<Shortfall> shortfalls) {
    constexpr std::size_t most_listed = 3;
    std::ranges::stable_sort(shortfalls, {}, [](const Shortfall& one) {
        return std::tuple(is_copy(one.speed.measure), !one.is_below_design, share_reached(one));
    });
    const Shortfall& worst = shortfalls.front();
    Fault fault{
        .severity = Severity::warning,
        .confidence = Confidence::likely,
        .summary = formatted("{} reaches {:.0f}% of {} in {}", card.name(), 100 * share_reached(worst),
                             std::string_view(worst.is_below_design ? "its rated speed" : "its siblings' speed"),
                             describe(worst.speed.measure)),
        .advice = "then run `cuwhy test` again; if it is still slow, have it serviced"};
    for (std::size_t at = 0; at < std::min(most_listed, shortfalls.size()); ++at)
        fault.evidence.push_back(shortfall_evidence(shortfalls[at]));
    add_reason(fault, card.tested->burn->report, worst);
    append(fault.evidence, signs_of_strain(hardware, card));
    return fault;
}

/// An idle link falls back to save power, so only the copies can show this. They must bear the reading out.
Faults old_generation(const Hardware& hardware, const Card& card) {
    const HostLink* link = host_link_of(*hardware.machine->test, *card.tested);
    if (link == nullptr || !link->to_host.per_second || !pcie_ceiling(*link) ||
        link->generation >= link->best_generation ||
        std::max(link->to_gpu.per_second, link->to_host.per_second) > pcie_ceiling(*link))
        return {};
    return {{.severity = Severity::warning,
             .confidence = Confidence::likely,
             .action = Action::reboot,
             .summary = formatted("the PCIe link of {} stays at generation {} under load, where {} is possible",
                                  card.name(), *link->generation, *link->best_generation),
             .evidence = {{Source::probe,
                           "copies to the host: " + describe_speed(Measure::to_host, *link->to_host.per_second)}},
             .advice = "if that does not fix it, check the slot's speed in the firmware, and reseat the card"}};
}

}  // namespace

Faults speed_faults(const Hardware& hardware, const Card& card, Id cause) {
    if (cause == Id::pcie_degraded) return old_generation(hardware, card);
    if (cause != Id::gpu_underperforms && cause != Id::gpu_throttled) return {};
    auto shortfalls = shortfalls_of(*hardware.machine, *card.tested);
    std::erase_if(shortfalls, [](const Shortfall& one) { return !one.speed.excuse.empty(); });
    if (cause == Id::gpu_underperforms)
        return shortfalls.empty() ? Faults{} : Faults{slow_gpu(hardware, card, std::move(shortfalls))};

    // Where it cost much speed, the slowdown is part of that finding.
    const Strain& strain = card.tested->burn->report.strain;
    const auto is_own = [](const Shortfall& one) { return !is_copy(one.speed.measure); };
    if (strain.slowdowns == 0 || std::ranges::any_of(shortfalls, is_own)) return {};
    return {
        {.severity = Severity::warning,
         .action = Action::rerun,
         .summary = formatted("{} is slowed down by {} under load", card.name(), describe_slowdowns(strain.slowdowns)),
         .evidence = {slowdown_evidence(strain)},
         .advice = slowdown_advice}};
}

}  // namespace cuwhy
