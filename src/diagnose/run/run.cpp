#include "diagnose/run/run.hpp"

#include <csignal>

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "diagnose/causes.hpp"
#include "diagnose/check.hpp"
#include "diagnose/general_advice.hpp"
#include "diagnose/rank.hpp"
#include "diagnose/run/incidents.hpp"
#include "diagnose/run/rules.hpp"
#include "diagnose/run/words.hpp"
#include "nvidia/cuda_abi.hpp"

namespace cuwhy {
namespace {

bool was_killed(const Trace& trace, const TracedProcess& process) {
    return process.exit && process.exit->by_signal && process.exit->value == SIGKILL && trace.exit &&
           trace.exit->failed();
}

bool could_not_start(const Trace& trace, const TracedProcess& process) {
    return driver_not_reached(trace, process) || runtime_too_new(trace, process) ||
           std::ranges::any_of(process.incidents, [&](const Incident& incident) {
               return is_start_failure(process, incident) && matters(trace, process, incident);
           });
}

bool loader_refused(const Trace& trace) {
    return trace.exit && trace.exit->failed() && std::ranges::any_of(trace.untraced, &UntracedProgram::needs_driver);
}

/// The machine's account of a failure to start replaces the trace's, which becomes part of its evidence.
void explain_by_machine(Finding& finding, const Findings& machines) {
    const bool knows_cause = finding.id == causes::driver_duplicate_copies.id;
    const Finding* cause = find_first(machines, [&](const Finding& one) {
        return knows_cause ? one.id == finding.id
                           : one.severity == Severity::error && one.id != causes::cuda_error_unexplained.id;
    });
    if (cause == nullptr) return;
    Finding seen = std::exchange(finding, *cause);
    finding.severity = seen.severity;
    finding.subject = {cause->subject.gpu, seen.subject.host, seen.subject.rank, seen.subject.process};
    finding.time = seen.time;
    finding.consequences = std::move(seen.consequences);
    if (knows_cause) finding.confidence = Confidence::confirmed;
    append(finding.evidence, std::move(seen.evidence));
}

/// What only the machine shows: why the loader found no driver, who killed a process, and libcufile's abort.
Findings shown_by_machine(const Trace& trace, const Findings& machines) {
    const auto any_process = [&](auto test) { return std::ranges::any_of(trace.processes, test); };
    Findings findings;
    for (Finding finding : machines) {
        const bool applies =
            finding.id == causes::gds_abort.id
                ? any_process([](const auto& one) { return aborted_with_cufile(one) != nullptr && one.inside.empty(); })
            : finding.id == causes::host_oom_killed.id
                ? any_process([&](const auto& one) { return was_killed(trace, one); })
                : loader_refused(trace) && finding.severity == Severity::error;
        if (!applies) continue;
        finding.severity = Severity::error;
        finding.confidence = std::max(finding.confidence, Confidence::likely);
        findings.push_back(std::move(finding));
    }
    return findings;
}

Findings judge_process(const Trace& trace, const TracedProcess& process, const Machine* machine,
                       const Findings& machines) {
    Findings findings = judge_incidents(trace, process, machine);
    if (findings.empty()) {
        auto stopped = runtime_too_new(trace, process);
        if (!stopped) stopped = driver_not_reached(trace, process);
        if (stopped) findings.push_back(std::move(*stopped));
    }
    if (findings.empty() || !could_not_start(trace, process)) return findings;
    explain_by_machine(findings.front(), machines);
    // With no failed call and a sound machine, nothing shows that CUDA was the trouble.
    if (process.incidents.empty() && findings.front().id == causes::cuda_error_unexplained.id) return {};
    return findings;
}

/// The same fault in several processes is one finding, which stays with the first.
Findings merge_repeats(Findings all) {
    constexpr std::size_t most_named = 8;
    std::ranges::stable_sort(all, {}, &Finding::time);
    Findings merged;
    std::vector<Strings> others;
    for (auto& finding : all) {
        const auto same = std::ranges::find_if(merged, [&](const Finding& earlier) {
            return earlier.id == finding.id && earlier.summary == finding.summary && earlier.subject != finding.subject;
        });
        if (same == merged.end()) {
            merged.push_back(std::move(finding));
            others.emplace_back();
            continue;
        }
        same->severity = std::min(same->severity, finding.severity);
        const Subject& who = finding.subject;
        others.at(static_cast<std::size_t>(same - merged.begin()))
            .push_back(who.rank ? formatted("rank {}", *who.rank) : formatted("pid {}", who.process.value_or(0)));
    }
    for (std::size_t at = 0; at < merged.size(); ++at) {
        Strings& names = others[at];
        if (names.empty()) continue;
        const std::string more = names.size() > most_named ? formatted(" and {} more", names.size() - most_named) : "";
        names.resize(std::min(names.size(), most_named));
        merged[at].evidence.push_back({Source::trace, "then also on\t" + join(names, ", ") + more});
    }
    return merged;
}

std::vector<Unchecked> list_gaps(const Trace& trace) {
    std::vector<Unchecked> gaps;
    gaps.reserve(trace.untraced.size());
    for (const auto& program : trace.untraced) gaps.push_back({program.path, "not traced: " + program.why});
    if (const auto lost = trace.totals.records_lost; lost > 0)
        gaps.push_back({formatted("{} of the processes", lost), "not traced: there was no room for their records"});
    if (const auto count = trace.totals.bypassed; count > 0)
        gaps.push_back({formatted("{} of the processes", count),
                        "not traced: RTLD_DEEPBIND lets a library call the driver directly"});
    if (trace.totals.padded_exports > 0 && trace.totals.padded_imports == 0) {
        gaps.push_back(
            {"the other side of a CUDA IPC handle",
             "unless it runs under --guard too, it finds the memory 512 bytes off, and its results are wrong"});
    }
    if (const auto lost = trace.totals.incidents_lost; lost > 0)
        gaps.push_back({counted(lost, "later failure"), "only the first of so many kinds are kept"});
    const auto is_left = [](const TracedProcess& process) { return process.running && process.has_worked; };
    if (const auto* left = trace.exit ? find_first(trace.processes, is_left) : nullptr)
        gaps.push_back(
            {formatted("pid {} ({})", left->pid, left->command), "it outlives the command, and still holds its GPU"});
    return gaps;
}

/// Without its cache a framework refuses some features, with no driver call that would show it. PyTorch also raises
/// another exception when memory runs out, which a search for a batch size does not catch.
std::optional<Unchecked> doubt_about_caches(const Trace& trace, const Diagnosis& diagnosis) {
    const bool is_explained =
        diagnosis.verdict == Verdict::error && diagnosis.findings.front().id != causes::oom_own_process.id;
    if (!trace.exit || !trace.exit->failed() || is_explained) return std::nullopt;
    const auto* name =
        find_first(trace.caches_off, [&](const auto& one) { return trace.totals.frameworks.contains(one); });
    if (name == nullptr) return std::nullopt;
    return Unchecked{formatted("whether it needs {}'s memory cache", *name),
                     "--guard switched that off; if it fails only under --guard, add --keep-pools"};
}

}  // namespace

std::optional<WantedCheck> check_wanted_for(const Trace& trace) {
    for (const auto& process : trace.processes) {
        if (could_not_start(trace, process) || aborted_with_cufile(process) != nullptr)
            return WantedCheck{false, &process};
    }
    if (loader_refused(trace)) return WantedCheck{};
    for (const auto& process : trace.processes) {
        if (was_killed(trace, process) || std::ranges::any_of(process.incidents, [&](const Incident& one) {
                return one.code == nvidia::cu::out_of_memory && matters(trace, process, one);
            }))
            return WantedCheck{.passive = true};
    }
    return std::nullopt;
}

Diagnosis diagnose_run(const Trace& trace, const Machine* machine, const Policy& policy) {
    const Findings machines = machine != nullptr ? diagnose_machine(*machine, {}).findings : Findings{};
    Findings findings = shown_by_machine(trace, machines);
    for (const auto& process : trace.processes) append(findings, judge_process(trace, process, machine, machines));
    if (trace.stall) findings.push_back(rank_stalled(trace));
    findings = merge_repeats(std::move(findings));
    for (auto& finding : findings) {
        finding.stands_alone = true;  // the order in time has already settled what follows from what
        if (finding.fix.empty()) add_general_advice(finding);
    }
    Diagnosis diagnosis =
        rank(std::move(findings), policy,
             trace.exit && trace.untraced.empty() && trace.totals.records_lost + trace.totals.bypassed == 0);
    std::ranges::stable_sort(diagnosis.findings, {},
                             [](const Finding& one) { return std::pair(one.severity, one.time); });
    diagnosis.unchecked = list_gaps(trace);
    if (auto doubt = doubt_about_caches(trace, diagnosis)) diagnosis.unchecked.push_back(std::move(*doubt));
    return diagnosis;
}

}  // namespace cuwhy
