#include "actions/drain_plan.hpp"

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "facts/occupancy.hpp"

namespace cuwhy {
namespace {

constexpr std::string_view reason_prefix = "cuwhy: ";

}  // namespace

Strings usual_drain_causes() {
    return {"gpu-memory-orphaned", "gpu-memory-leaked", "gpu-exclusive-busy", "gpu-fallen-off-bus", "row-remap-failure",
            "ecc-uncorrectable",   "gsp-timeout",       "nvlink-error",       "gpu-reset-required"};
}

Findings drain_grounds(const Diagnosis& diagnosis, const Strings& causes) {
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
    for (const auto& occupancy : occupancies(machine)) {
        if (occupancy.gpu->uuid != finding.subject.gpu) continue;
        for (const Holder* orphan : occupancy.in_state(HolderState::orphan)) {
            const std::string job = orphan->process->job();
            if (!job.empty() && !holds(jobs, job)) jobs.push_back(job);
        }
    }
    return jobs;
}

std::string drain_reason(const Finding& finding) {
    return formatted("{}{}{}", reason_prefix, finding.id,
                     finding.subject.gpu.empty() ? "" : " on " + finding.subject.gpu);
}

bool may_resume(const NodeStatus& node, const Diagnosis& diagnosis) {
    // A slurmd in a container can never read the kernel's log, which says nothing about a GPU's holders anyway.
    const bool was_occupied = contains(node.reason, "gpu-memory-") || contains(node.reason, "gpu-exclusive-busy");
    const auto matters = [&](const Unchecked& gap) { return !was_occupied || gap.what != "kernel log"; };
    if (!node.drained || !node.reason.starts_with(reason_prefix) || std::ranges::any_of(diagnosis.unchecked, matters))
        return false;
    return diagnosis.verdict == Verdict::ok ||
           (diagnosis.verdict == Verdict::warning &&
            std::ranges::none_of(diagnosis.findings, [&](const Finding& finding) {
                return contains(node.reason, finding.id) ||
                       (!finding.subject.gpu.empty() && contains(node.reason, finding.subject.gpu));
            }));
}

}  // namespace cuwhy
