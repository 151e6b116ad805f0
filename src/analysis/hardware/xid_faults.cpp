// What an Xid in the kernel's log means now. A reset leaves no line there, so the GPU's present state has the last
// word.
#include <algorithm>

#include "analysis/hardware/faults.hpp"
#include "analysis/log/quotes.hpp"
#include "analysis/probe_runs.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "facts/queries.hpp"
#include "nvidia/nvml_health_abi.hpp"
#include "nvidia/nvml_values.hpp"

namespace cuwhy {
namespace {

using nvidia::Xid;
using nvidia::XidKind;
using nvidia::XidRemedy;

enum class Standing : std::uint8_t { stands, unsure, cleared };

/// Null unless the line is an Xid 154 that names a known action.
const nvidia::nvml::Recovery* recovery_of(const XidEvent& event) {
    const auto code =
        event.number == nvidia::xid_advice && !event.from_switch ? nvidia::recovery_in(event.detail) : std::nullopt;
    return code ? nvidia::nvml::find_recovery(*code) : nullptr;
}

/// The table's row, adjusted for what the line itself says.
Xid read_row(const XidEvent& event) {
    const bool fatal = contains(event.detail, "Fatal");
    if (event.from_switch)
        return {event.number, XidKind::nvlink, fatal ? XidRemedy::reset : XidRemedy::none, "an NVSwitch error"};
    Xid xid = nvidia::find_xid(event.number);
    if (xid.kind == XidKind::nvlink_graded && !fatal) xid.remedy = XidRemedy::rerun;
    if (const auto* recovery = recovery_of(event)) xid.remedy = recovery->remedy;
    return xid;
}

std::optional<Action> action_for(const Xid& xid, const HealthPolicy& policy) {
    const auto chosen = policy.xids.find(xid.number);
    return chosen != policy.xids.end() ? chosen->second : action_of(xid.remedy);
}

Id cause_of(XidKind kind, Action action) {
    switch (kind) {
        case XidKind::bus:
            return Id::gpu_fallen_off_bus;
        case XidKind::ecc:
            return Id::ecc_uncorrectable;
        case XidKind::remap_failed:
            return Id::row_remap_failure;
        case XidKind::firmware:
            return Id::gsp_timeout;
        case XidKind::nvlink:
        case XidKind::nvlink_graded:
            return Id::nvlink_error;
        case XidKind::advice:
            return Id::gpu_reset_required;
        default:
            return action == Action::rerun ? Id::xid_logged : Id::gpu_reset_required;
    }
}

Standing stands_if(bool shown) {
    return shown ? Standing::stands : Standing::cleared;
}

bool ran_a_kernel(const Machine& machine, const Card& card) {
    return std::ranges::any_of(cuda_probes(machine), [&](const Probed<CudaReport>* probe) {
        if (!probe->report.trial || !probe->report.trial->passed) return false;
        const std::string gpu = subject_of(machine, probe->report).gpu;
        return !gpu.empty() && (gpu == card.uuid || gpu == card.address);
    });
}

/// Whether NVML's silence comes from our own time limit, and not from a call that hung.
bool time_ran_out(const Machine& machine) {
    const auto cut_short = [&](const auto& probe) {
        return probe && !inconclusive_because(machine, {"", &probe->run, nullptr}).empty();
    };
    return cut_short(machine.probes.nvml) || cut_short(machine.probes.health);
}

/// A switch has no state to ask for, but the GPUs behind it have.
Standing standing_of_switch(const Hardware& hardware) {
    Standing worst = Standing::cleared;
    bool any = false;
    for (const auto& card : hardware.cards) {
        if (!card.index) continue;
        any = true;
        const auto& recovery = card.health.recovery_action;
        if (!card.answers() || recovery.value_or(0) != nvidia::nvml::recovery::none) return Standing::stands;
        for (const Card* peer : hardware.peers_of(card)) {
            if (!card.nvml->mig_enabled && card.health.nvlinks_up < peer->health.nvlinks_up) return Standing::stands;
        }
        if (!recovery) worst = Standing::unsure;
    }
    return any ? worst : Standing::stands;
}

Standing standing_of(const Hardware& hardware, const Card& card, XidKind kind) {
    const GpuHealth& health = card.health;
    if (!card.answers() && health.errors.empty() && time_ran_out(*hardware.machine)) return Standing::unsure;
    if (card.is_switch) return standing_of_switch(hardware);
    if (kind == XidKind::bus) return stands_if(!card.answers() && !ran_a_kernel(*hardware.machine, card));
    if (kind == XidKind::remap_failed) return stands_if(health.remap_failed != false);
    if (kind == XidKind::remap_pending && (health.remap_pending || health.retirement_pending))
        return stands_if(health.remap_pending == true || health.retirement_pending == true);
    if (health.recovery_action.value_or(0) != nvidia::nvml::recovery::none) return Standing::stands;
    if (kind == XidKind::ecc && health.uncorrected_errors) return stands_if(*health.uncorrected_errors > 0);
    if (health.recovery_action) return Standing::cleared;
    const bool stops_kernels =
        kind != XidKind::nvlink && kind != XidKind::nvlink_graded && kind != XidKind::remap_pending;
    const bool ran = ran_a_kernel(*hardware.machine, card);
    if (ran && stops_kernels) return Standing::cleared;
    return ran || card.answers() ? Standing::unsure : Standing::stands;
}

std::string ago(const XidEvent& event) {
    if (!event.age_seconds) return "";
    const double minutes = *event.age_seconds / 60;
    if (minutes < 2) return formatted(" {:.0f} s ago", *event.age_seconds);
    return minutes < 120 ? formatted(" {:.0f} min ago", minutes) : formatted(" {:.0f} h ago", minutes / 60);
}

bool is_old(const Hardware& hardware, const XidEvent& event) {
    return event.age_seconds.value_or(0) > hardware.policy->recent_hours * 3600.0;
}

bool is_programs(XidKind kind) {
    return kind == XidKind::bad_access || kind == XidKind::channel_stopped || kind == XidKind::bad_command;
}

Fault describe(const XidEvent& event, const Xid& xid, const Card& card, Action action) {
    const std::string label = formatted("{} {}", event.from_switch ? "SXid" : "Xid", event.number);
    const std::string repeats = event.count > 1 ? formatted(" (the last of {} lines)", event.count) : "";
    Fault fault{.action = action,
                .summary = formatted("{} logged {}{}: {}", card.name(), label, ago(event), xid.meaning),
                .evidence = {{Source::kernel_log,
                              formatted("kernel log: {} at {}: {}{}", label, event.address, event.detail, repeats)}}};
    if (is_programs(xid.kind) && action == Action::rerun) {
        std::string program = event.process.empty() ? "a program" : event.process;
        if (event.pid) program += formatted(" (pid {})", *event.pid);
        fault.summary = formatted("{} caused {} on {}{}: {}, which is no fault of the node", program, label,
                                  card.name(), ago(event), xid.meaning);
        fault.advice = "if the program is yours, run it under `cuwhy run` to find the kernel";
        fault.process = event.pid;
    } else if (xid.number == nvidia::xid_contained_ecc && action == Action::rerun) {
        fault.advice = contained_error_advice;
    } else if (const auto* recovery = recovery_of(event)) {
        fault.summary = formatted("{} logged {}{}: the driver says that it needs {}", card.name(), label, ago(event),
                                  recovery->wish);
        fault.advice = recovery->advice;
    } else if (xid.kind == XidKind::advice) {
        fault.confidence = Confidence::possible;
        if (const auto code = nvidia::recovery_in(event.detail))
            fault.summary += formatted(", by action {}, which this cuwhy does not know", *code);
        fault.advice = "first see what `nvidia-smi -q` gives as the recovery action";
    } else if (xid.kind == XidKind::unknown && action == Action::rerun) {
        fault.advice = formatted("first look {} up in NVIDIA's catalogue of Xids, since the GPU may need more", label);
    } else if (xid.kind == XidKind::wear && action == Action::rerun) {
        fault.advice = "the GPU can go on working, but tell its vendor";
    } else if (xid.kind == XidKind::remap_failed && action == Action::reset) {
        fault.advice = "if it returns, or `nvidia-smi -q` then shows a remapping failure, have the GPU replaced";
    } else if (action == Action::reset || action == Action::reboot) {
        fault.advice = xid.kind == XidKind::firmware ? "if it returns, update the driver"
                                                     : "if it returns, have the hardware serviced";
    }
    return fault;
}

XidEvent xid_in(const Event& line) {
    XidEvent event;
    const std::string address = lowercase(line.captures.named("address"));
    event.address = address.empty() || contains(address, ".") ? address : address + ".0";
    event.number = parse_number(line.captures.named("number")).value_or(0);
    event.from_switch = !line.captures.named("switch").empty();
    event.detail = line.captures.named("grade");
    return event;
}

/// On a node such an Xid is only a note. Whoever brings it in a log is asking about the program that met it.
std::optional<Id> programs_fault(XidKind kind) {
    if (kind == XidKind::bad_access) return Id::illegal_memory_access;
    return kind == XidKind::watchdog ? std::optional(Id::launch_timeout) : std::nullopt;
}

std::optional<Finding> logged_xid(const Log& log, const Event& line, const HealthPolicy& policy) {
    const XidEvent event = xid_in(line);
    const Xid xid = read_row(event);
    const auto action = action_for(xid, policy);
    if (!action && (xid.kind != XidKind::other || policy.xids.contains(xid.number))) return std::nullopt;
    if (action == Action::rerun && symptom_of_xid(line)) return std::nullopt;
    Card card;
    card.address = event.address;
    card.is_switch = event.from_switch;
    const Fault fault = describe(event, xid, card, action.value_or(Action::rerun));
    Finding finding = finding_at(log, line, fault.confidence, fault.summary);
    finding.id = action ? cause_of(xid.kind, *action) : Id::harmless_message;
    finding.owner = action > Action::rerun ? Owner::admin : Owner::user;
    if (const auto cause = programs_fault(xid.kind); cause && action == Action::rerun) {
        finding.id = *cause;
        finding.confidence = Confidence::likely;
    } else if (action) {
        finding.action = action;
        finding.fix = steps_for(fault, card, {});
        const bool goes_on =
            xid.kind == XidKind::remap_pending ||
            ((xid.kind == XidKind::nvlink_graded || xid.kind == XidKind::wear) && action == Action::rerun);
        if (goes_on) finding.severity = Severity::warning;
        if (xid.kind == XidKind::stopped || xid.kind >= XidKind::context_timeout)
            finding.confidence = Confidence::likely;
    } else {
        finding.severity = Severity::note;
    }
    return finding;
}

}  // namespace

std::optional<Sign> symptom_of_xid(const Event& line) {
    const Xid xid = read_row(xid_in(line));
    if (xid.remedy != XidRemedy::rerun) return std::nullopt;
    if (xid.kind == XidKind::channel_stopped) return Sign::xid_stopped;
    const bool names_no_cause =
        xid.kind == XidKind::other || xid.kind == XidKind::unknown || xid.kind == XidKind::bad_command;
    return names_no_cause ? std::optional(Sign::xid_other) : std::nullopt;
}

Findings logged_xids(const Log& log, const HealthPolicy& policy) {
    Findings findings;
    for (const auto& line : log.all(Sign::xid)) {
        if (auto finding = logged_xid(log, line, policy)) findings.push_back(std::move(*finding));
    }
    // The first of a cause gives the fix, so it must be the one that asks for most.
    std::ranges::stable_sort(findings, std::greater{}, &Finding::action);
    for (auto& finding : findings) {
        const Finding* worst = find_first(findings, [&](const Finding& other) { return other.id == finding.id; });
        if (worst->action > finding.action) finding.when = worst->when;
    }
    return findings;
}

std::vector<int> unknown_xids(const Hardware& hardware, const Card& card) {
    std::vector<int> numbers;
    for (const XidEvent* event : card.xids) {
        if (read_row(*event).kind != XidKind::unknown || hardware.policy->xids.contains(event->number)) continue;
        if (!is_old(hardware, *event) || standing_of(hardware, card, XidKind::unknown) != Standing::cleared)
            numbers.push_back(event->number);
    }
    return numbers;
}

Faults xid_faults(const Hardware& hardware, const Card& card, Id cause) {
    Faults faults;
    for (const XidEvent* event : card.xids) {
        const Xid xid = read_row(*event);
        const auto usual = action_of(xid.remedy);
        const auto action = action_for(xid, *hardware.policy);
        if (!action || cause_of(xid.kind, *action) != cause) continue;

        // The driver's state cannot clear what only the site holds to be a fault.
        const bool by_site_alone = (usual.value_or(Action::rerun) == Action::rerun && xid.kind != XidKind::advice) ||
                                   (xid.kind == XidKind::context_timeout && hardware.policy->xids.contains(xid.number));
        const Standing standing = by_site_alone ? Standing::stands : standing_of(hardware, card, xid.kind);
        Fault fault = describe(*event, xid, card, standing == Standing::cleared ? Action::rerun : *action);
        if (standing == Standing::cleared) {
            fault.summary += "; it has recovered since";
            fault.advice.clear();
        }
        if (fault.action == Action::rerun) {
            if (is_old(hardware, *event)) continue;
            const bool lasts = standing != Standing::cleared && !hardware.policy->xids.contains(xid.number) &&
                               (xid.kind == XidKind::wear || xid.kind == XidKind::advice);
            fault.severity = lasts ? Severity::warning : Severity::note;
        } else if (standing == Standing::unsure) {
            fault.severity = Severity::warning;
            fault.confidence = Confidence::possible;
            fault.summary += "; whether it has been reset since is not known";
        } else if (xid.kind == XidKind::remap_pending && action == usual) {
            fault.severity = Severity::warning;
        }
        // Without a word from the driver, a reset since then cannot be ruled out.
        if (fault.confidence == Confidence::confirmed && fault.severity == Severity::error && !card.index)
            fault.confidence = Confidence::likely;
        faults.insert(faults.begin(), std::move(fault));
    }
    return faults;
}

}  // namespace cuwhy
