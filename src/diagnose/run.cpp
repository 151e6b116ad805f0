#include "diagnose/run.hpp"

#include <csignal>

#include "analysis/trace/rules.hpp"
#include "analysis/trace/stragglers.hpp"
#include "analysis/trace/words.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "causes/cause.hpp"
#include "diagnose/catalogue.hpp"
#include "diagnose/check.hpp"
#include "diagnose/incidents.hpp"
#include "diagnose/link.hpp"
#include "diagnose/live.hpp"
#include "diagnose/output.hpp"
#include "diagnose/traced_jobs.hpp"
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

/// Whether the machine alone shows this: why the loader found no driver, who killed a process, or libcufile's abort.
bool only_machine_shows(const Trace& trace, const Finding& finding) {
    const auto any_process = [&](auto test) { return std::ranges::any_of(trace.processes, test); };
    if (finding.id == Id::gds_abort)
        return any_process([](const auto& one) { return aborted_with_cufile(one) != nullptr && one.inside.empty(); });
    if (finding.id == Id::host_oom_killed) return any_process([&](const auto& one) { return was_killed(trace, one); });
    return loader_refused(trace) && finding.severity == Severity::error;
}

/// The rest of the machine's faults count only if they account for a failure to start.
Candidates shown_by_machine(const Trace& trace, const Machine& machine) {
    Candidates candidates;
    for (auto& finding : diagnose_machine(machine, {}).findings) {
        Candidate& candidate = candidates.emplace_back(std::move(finding));
        Finding& own = candidate.finding;
        own.stands_alone = true;
        candidate.is_background = !only_machine_shows(trace, own);
        if (candidate.is_background) continue;
        own.severity = Severity::error;
        own.confidence = std::max(own.confidence, Confidence::likely);
    }
    return candidates;
}

Candidates judge_process(const Trace& trace, const TracedProcess& process, const Machine* machine) {
    Candidates candidates = judge_incidents(trace, process, machine);
    if (candidates.empty()) {
        auto stopped = runtime_too_new(trace, process);
        if (!stopped) stopped = driver_not_reached(trace, process);
        if (stopped) candidates.emplace_back(std::move(*stopped));
    }
    if (candidates.empty() || !could_not_start(trace, process)) return candidates;
    Candidate& first = candidates.front();
    first.stopped_cuda_starting = true;
    // With no failed call and a sound machine, nothing shows that CUDA was the trouble.
    first.is_background = process.incidents.empty() && first.finding.id == Id::cuda_error_unexplained;
    return candidates;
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
    if (const auto count = trace.totals.fence.left_open; count > 0) {
        gaps.push_back({formatted("reads past an end in {} of the launches", count),
                        "a vendor's kernel could still be using the same memory, so the fence stayed open to reads"});
    }
    if (const auto lost = trace.totals.incidents_lost; lost > 0)
        gaps.push_back({counted(lost, "later failure"), "only the first of so many kinds are kept"});
    const auto is_left = [](const TracedProcess& process) { return process.running && process.has_worked; };
    if (const auto* left = trace.exit ? find_first(trace.processes, is_left) : nullptr)
        gaps.push_back(
            {formatted("pid {} ({})", left->pid, left->command), "it outlives the command, and still holds its GPU"});
    return gaps;
}

/// Without its cache a framework may refuse some features, with no driver call that would show it.
std::optional<Unchecked> doubt_about_caches(const Trace& trace, const Diagnosis& diagnosis) {
    const bool is_explained =
        diagnosis.verdict == Verdict::error && diagnosis.findings.front().id != Id::oom_own_process;
    if (!trace.exit || !trace.exit->failed() || is_explained) return std::nullopt;
    const auto* name =
        find_first(trace.caches_off, [&](const auto& one) { return trace.totals.frameworks.contains(one); });
    if (name == nullptr) return std::nullopt;
    return Unchecked{formatted("whether it needs {}'s memory cache", *name),
                     "--guard switched that off; if it fails only under --guard, add --keep-pools"};
}

bool is_pytorchs_refusal(const Trace& trace, const Finding& finding) {
    return std::ranges::any_of(trace.processes, [&](const TracedProcess& process) {
        return std::ranges::any_of(process.incidents, [&](const Incident& one) {
            return one.is_pytorchs && finding.when && finding.when->time == one.time;
        });
    });
}

/// A tool that only loads code or asks about the GPU does so on purpose.
bool left_gpu_unused(const Trace& trace) {
    const TraceTotals& totals = trace.totals;
    const auto has_opened = [](const TracedProcess& one) {
        return one.driver_started &&
               (!one.frameworks.empty() || (one.made_context && one.incidents.empty() && !one.made_objects));
    };
    return trace.exit && !trace.exit->failed() &&
           totals.launches + totals.allocations + totals.bypassed + totals.records_lost == 0 &&
           trace.untraced.empty() && std::ranges::any_of(trace.processes, has_opened);
}

JobEnding ending_of(const Trace& trace, JobEnding printed, const Findings& findings) {
    using enum JobEnding::Kind;
    if (!trace.exit) return {};
    const auto& exit = *trace.exit;
    printed.when.reset();
    if (exit.failed() && printed.kind != finished && printed.kind != unknown && printed.kind != failed &&
        (!exit.by_signal || printed.kind == interrupted))
        return printed;
    JobEnding ending{exit.by_signal ? signal : failed, "the program " + describe_exit(exit)};
    if (!exit.failed()) ending.kind = finished;
    if (exit.by_signal && exit.value == SIGINT) ending.kind = interrupted;
    if (exit.failed() && std::ranges::count(findings, CauseId(Id::host_oom_killed), &Finding::id) > 0)
        ending.kind = host_oom;
    return ending;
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

Diagnosis diagnose_run(const Trace& trace, Log output, const Machine* machine, const Policy& policy) {
    Candidates candidates = machine != nullptr ? shown_by_machine(trace, *machine) : Candidates{};
    for (const auto& process : trace.processes) append(candidates, judge_process(trace, process, machine));
    append(candidates, judge_mismatch(trace));
    if (auto ranks = ranks_before_timeout(trace, output)) output.ranks = std::move(*ranks);
    const JobEnding printed = weigh_output(candidates, trace, output);
    for (Finding& finding : trace.stall && !trace.mismatch ? judge_stall(trace) : Findings{}) {
        // The timeout that ends a stall tells less about it.
        std::erase_if(candidates, [&](const Candidate& one) {
            return finding.severity == Severity::error && one.finding.stands_alone && !one.finding.is_from_ranks &&
                   holds(CauseIds{Id::rank_stalled, Id::nccl_slow_rank, Id::nccl_network_unreachable}, one.finding.id);
        });
        candidates.emplace_back(std::move(finding));
    }
    for (const Straggler& straggler : trace.stragglers) candidates.emplace_back(slow_rank(trace, straggler));
    if (candidates.empty() && left_gpu_unused(trace)) {
        candidates.emplace_back(
            Finding{.id = Id::gpu_unused,
                    .severity = Severity::warning,
                    .confidence = Confidence::confirmed,
                    .summary = "the program opened the GPU, but launched no kernel and allocated no memory on it"});
    }
    Diagnosis diagnosis =
        link_candidates(std::move(candidates), policy,
                        trace.exit && trace.untraced.empty() && trace.totals.records_lost + trace.totals.bypassed == 0);
    for (auto& finding : diagnosis.findings) {
        // A search for the largest batch that fits is meant to fail.
        if (finding.outcome == Outcome::survived && is_pytorchs_refusal(trace, finding)) {
            finding.severity = Severity::note;
            finding.summary += "; the program went on";
        }
        if (!finding.fix.empty()) continue;
        const Cause& cause = *entry_of(finding.id)->cause;
        finding.owner = cause.usual_owner;
        finding.fix = usual_fix(cause);
    }
    std::ranges::stable_sort(diagnosis.findings, {}, &Finding::severity);
    diagnosis.verdict = verdict_of(diagnosis.findings, diagnosis.verdict != Verdict::unknown);
    if (machine != nullptr) diagnosis.place = machine->place;
    diagnosis.history = History{ending_of(trace, printed, diagnosis.findings)};
    diagnosis.ranks = ranks_to_report(trace);
    diagnosis.unchecked = list_gaps(trace);
    if (trace.stall && !trace.stall->passed) append(diagnosis.unchecked, unchecked_in(trace.stall->inspection));
    if (auto doubt = doubt_about_caches(trace, diagnosis)) diagnosis.unchecked.push_back(std::move(*doubt));
    return diagnosis;
}

}  // namespace cuwhy
