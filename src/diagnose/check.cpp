#include "diagnose/check.hpp"

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "diagnose/catalogue.hpp"
#include "diagnose/probe_runs.hpp"
#include "diagnose/rank.hpp"
#include "facts/queries.hpp"

namespace cuwhy {
namespace {

template <typename T>
void note_failure(std::vector<Unchecked>& list, std::string what, const Fact<T>& fact) {
    if (fact.failed()) list.push_back({std::move(what), fact.why_failed()});
}

void note_nvml_gaps(std::vector<Unchecked>& list, const Machine& machine) {
    constexpr const char* what = "GPU memory and modes";
    if (!cuda_starts(machine)) return;
    if (!machine.probes.nvml) {
        list.push_back({what, "libnvidia-ml.so.1 was not found"});
        return;
    }
    const NvmlReport& report = machine.probes.nvml->report;
    if (!report.library.error.empty()) list.push_back({what, report.library.error});
    if (report.failure) list.push_back({what, nvml_failure_text(*report.failure)});
}

std::vector<Unchecked> list_unchecked(const Machine& machine) {
    std::vector<Unchecked> list;
    for (const auto* probe : cuda_probes(machine)) {
        const auto& trial = probe->report.trial;
        if (trial && !trial->skipped_because.empty()) {
            list.push_back({formatted("a kernel on CUDA device {}", trial->ordinal), trial->skipped_because});
        }
    }
    for (const auto& probe : probe_runs(machine)) {
        if (auto why = inconclusive_because(machine, probe); !why.empty()) list.push_back({probe.subject, why});
    }
    for (const auto& skipped : machine.probes.skipped) list.push_back({skipped.what, skipped.why});
    note_nvml_gaps(list, machine);
    if (!cuda_starts(machine)) {
        note_failure(list, "PCI devices", machine.kernel.pci);
        note_failure(list, "kernel module", machine.kernel.module);
        note_failure(list, "kernel log", machine.kernel.log);
    }
    return list;
}

/// Whether the check learnt if CUDA works: on each GPU, or passively as far as it was asked to.
bool is_answered(const Machine& machine, const Findings& candidates) {
    if (std::ranges::any_of(candidates, [](const Finding& found) { return found.severity == Severity::error; }))
        return true;
    if (!machine.visit.passive) return cuda_works(machine);
    return std::ranges::all_of(probe_runs(machine),
                               [&](const NamedRun& probe) { return inconclusive_because(machine, probe).empty(); });
}

}  // namespace

Findings machine_candidates(const Machine& machine) {
    Findings candidates;
    for (const auto& [family, cause] : catalogue()) {
        if (cause->on_machine == nullptr) continue;
        for (auto& finding : cause->on_machine(machine)) {
            finding.id = cause->id;
            candidates.push_back(std::move(finding));
        }
    }
    return candidates;
}

Diagnosis diagnose_machine(const Machine& machine, const Policy& policy) {
    Findings candidates = machine_candidates(machine);
    const bool answered = is_answered(machine, candidates);
    Diagnosis diagnosis = rank(std::move(candidates), policy, answered);
    diagnosis.unchecked = list_unchecked(machine);
    return diagnosis;
}

}  // namespace cuwhy
