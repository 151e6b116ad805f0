#include "actions/drain_plan.hpp"

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "facts/occupancy.hpp"
#include "facts/queries.hpp"

namespace cuwhy {
namespace {

constexpr std::string_view reason_prefix = "cuwhy: ";

struct DrainReason {
    CauseId cause;
    std::string gpu;
};

/// Slurm keeps the reason across releases of cuwhy, so its form is fixed. It may append who set it, and when.
std::optional<DrainReason> parse_drain_reason(std::string_view reason) {
    if (!reason.starts_with(reason_prefix)) return std::nullopt;
    const auto parts = words(reason.substr(reason_prefix.size()));
    if (parts.empty()) return std::nullopt;
    const bool names_gpu = parts.size() > 2 && parts[1] == "on";
    // Words that an administrator has added make the drain theirs.
    const std::size_t end = names_gpu ? 3 : 1;
    if (parts.size() > end && !parts[end].starts_with('[') && parts[end] != ":") return std::nullopt;
    return DrainReason{CauseId::named(parts[0]), std::string(names_gpu ? parts[2] : "")};
}

// The names in Slurm's slurm_protocol_defs.c, by what they mean here.
constexpr auto serving_states = std::to_array<std::string_view>(
    {"IDLE", "ALLOCATED", "MIXED", "COMPLETING", "RESERVED", "MAINTENANCE", "MAINT", "$", "PLANNED", "-", "BLOCKED",
     "CLOUD", "DYNAMIC", "DYNAMIC_NORM", "DYNAMIC_FUTURE", "EXTERNAL"});
/// Such a node may still get jobs. But a drain can be part of the change, as with `scontrol reboot ASAP`.
constexpr auto changing_states = std::to_array<std::string_view>(
    {"REBOOT_REQUESTED", "@", "REBOOT_ISSUED", "^", "POWER_DOWN", "!", "POWERING_DOWN", "%", "POWERED_DOWN", "~",
     "POWER_UP", "POWERING_UP", "#", "NOT_RESPONDING", "*", "RESUME", "UNKNOWN"});
constexpr auto withdrawn_states =
    std::to_array<std::string_view>({"DRAIN", "DOWN", "FAIL", "ERROR", "FUTURE", "INVALID_REG"});

}  // namespace

CauseIds usual_drain_causes() {
    using enum Id;
    return {gpu_memory_orphaned, gpu_memory_leaked, gpu_exclusive_busy, gpu_fallen_off_bus, row_remap_failure,
            ecc_uncorrectable,   gsp_timeout,       nvlink_error,       gpu_reset_required, gpu_wrong_results};
}

Findings drain_grounds(const Diagnosis& diagnosis, const CauseIds& causes) {
    Findings grounds = diagnosis.findings;
    std::erase_if(grounds, [&](const Finding& finding) {
        // Hardware that still does its work stays in service.
        if (finding.action && (finding.action == Action::rerun || finding.severity != Severity::error)) return true;
        return !holds(causes, finding.id) || finding.severity == Severity::note ||
               finding.confidence == Confidence::possible;
    });
    return grounds;
}

const Finding* confirmed_ground(const Findings& first, const Findings& second) {
    return find_first(second, [&](const Finding& again) {
        return std::ranges::any_of(
            first, [&](const Finding& earlier) { return earlier.id == again.id && earlier.subject == again.subject; });
    });
}

Strings jobs_behind(const Machine& machine, const Finding& finding) {
    Strings jobs;
    const auto add = [&](const Process& process) {
        if (const std::string job = process.job(); !job.empty() && !holds(jobs, job)) jobs.push_back(job);
    };
    for (const auto& occupancy : occupancies(machine)) {
        if (occupancy.gpu->uuid != finding.subject.gpu) continue;
        for (const Holder* orphan : occupancy.in_state(HolderState::orphan)) add(*orphan->process);
        if (occupancy.remainder != Remainder::unseen) continue;
        // No holder is known, so it may be any forked process that has this GPU open.
        const auto is_here = [&](const NodeUse& use) { return use.minor == occupancy.gpu->minor; };
        for (const auto& process : machine.probes.holders->report.processes) {
            if (process.forked && std::ranges::any_of(process.nodes, is_here)) add(process);
        }
    }
    return jobs;
}

std::string drain_reason(const Finding& finding) {
    return formatted("{}{}{}", reason_prefix, finding.id.name(),
                     finding.subject.gpu.empty() ? "" : " on " + finding.subject.gpu);
}

std::string drain_reason_of_test(const Finding& finding) {
    return drain_reason(finding) + " under test";
}

bool is_idle(const NodeStatus& node) {
    constexpr auto harmless =
        std::to_array<std::string_view>({"IDLE", "CLOUD", "DYNAMIC", "DYNAMIC_NORM", "DYNAMIC_FUTURE"});
    return holds(node.states, "IDLE") &&
           std::ranges::all_of(node.states, [&](const std::string& state) { return holds(harmless, state); });
}

bool is_own_drain(const NodeStatus& node) {
    return holds(node.states, "DRAIN") && parse_drain_reason(node.reason);
}

bool may_drain(const NodeStatus& node) {
    return std::ranges::all_of(node.states, [&](const std::string& state) {
        const bool in_service = holds(serving_states, state) || holds(changing_states, state);
        return in_service || (!holds(withdrawn_states, state) && node.reason.empty());
    });
}

bool may_resume(const NodeStatus& node, const Machine& machine, const Diagnosis& diagnosis) {
    const auto reason = parse_drain_reason(node.reason);
    const auto is_plain = [](const std::string& state) { return state == "DRAIN" || holds(serving_states, state); };
    if (!reason || !holds(node.states, "DRAIN") || !std::ranges::all_of(node.states, is_plain)) return false;
    // A GPU that has vanished shows no fault either.
    const auto is_named = [&](const NvmlGpu* gpu) {
        return gpu->uuid == reason->gpu || gpu->pci_address == reason->gpu;
    };
    if (!reason->gpu.empty() && std::ranges::none_of(nvml_gpus(machine), is_named)) return false;
    const bool was_occupied =
        holds(CauseIds{Id::gpu_memory_orphaned, Id::gpu_memory_leaked, Id::gpu_exclusive_busy}, reason->cause);
    // With no job starting on it, a held GPU looks like a busy one.
    const auto is_still_held = [&](const Occupancy& occupancy) {
        const auto works = [](const Holder& holder) { return holder.state < HolderState::service; };
        return is_named(occupancy.gpu) &&
               (occupancy.remainder != Remainder::none || std::ranges::any_of(occupancy.holders, works));
    };
    if (was_occupied && !reason->gpu.empty() && std::ranges::any_of(occupancies(machine), is_still_held)) return false;
    // A slurmd in a container can never read the kernel's log, which says nothing about a GPU's holders anyway.
    const auto matters = [&](const Unchecked& gap) { return !was_occupied || gap.source != Source::kernel_log; };
    if (std::ranges::any_of(diagnosis.unchecked, matters)) return false;
    return diagnosis.verdict == Verdict::ok || (diagnosis.verdict == Verdict::warning &&
                                                std::ranges::none_of(diagnosis.findings, [&](const Finding& finding) {
                                                    return finding.id == reason->cause ||
                                                           (!reason->gpu.empty() && finding.subject.gpu == reason->gpu);
                                                }));
}

}  // namespace cuwhy
