#include "diagnose/traced_jobs.hpp"

#include "analysis/trace/jobs.hpp"
#include "analysis/trace/rules.hpp"
#include "analysis/trace/words.hpp"
#include "base/ranges.hpp"
#include "diagnose/live.hpp"

namespace cuwhy {
namespace {

bool has_process_of(const Ranks& job, const LiveJob& live) {
    return std::ranges::any_of(live.ranks, [&](const LiveRank& seen) {
        return std::ranges::any_of(job.ranks, [&](const auto& one) { return one.second.process == seen.process.pid; });
    });
}

std::vector<Ranks> watched_jobs(const Stall& stall) {
    std::vector<Ranks> jobs;
    for (const LiveJob& live : stall.inspection.jobs) {
        const Ranks* traced = find_first(stall.jobs, [&](const Ranks& job) { return has_process_of(job, live); });
        add_live_job(jobs.emplace_back(traced != nullptr ? *traced : Ranks{}), stall.inspection, live);
    }
    return jobs;
}

}  // namespace

Candidates judge_mismatch(const Trace& trace) {
    if (!trace.mismatch) return {};
    const Hang mismatch = *find_disagreement(*trace.mismatch);
    Finding finding = finding_of(*trace.mismatch, mismatch);
    for (auto& item : finding.evidence) item.source = Source::trace;
    finding.when = traced_at(trace.mismatch_time);
    // Its last step has PyTorch make the same check.
    finding.fix.resize(1);
    return {Candidate(std::move(finding))};
}

bool is_only_slow(const Stall& stall) {
    return !stall.inspection.jobs.empty() && judge_jobs(watched_jobs(stall)).pace == Pace::moving;
}

Findings judge_stall(const Trace& trace) {
    const Stall& stall = *trace.stall;
    Finding plain = rank_stalled(trace);
    plain.is_from_ranks = !stall.passed && !stall.jobs.empty() && !is_whole(stall.jobs.front());
    Findings findings = judge_jobs(watched_jobs(stall)).findings;
    std::erase_if(findings, [](const Finding& one) {
        return one.id == Id::rank_stalled && !one.subject.rank && !one.subject.process && one.spread.ranks.empty();
    });
    if (findings.empty()) findings.push_back(plain);
    for (Finding& finding : findings) {
        finding.when = plain.when;
        finding.stands_alone = false;
        finding.severity = stall.passed || is_only_slow(stall) ? Severity::warning : Severity::error;
        if (stall.passed) finding.summary = "for a while, " + finding.summary;
    }
    return findings;
}

std::optional<Ranks> ranks_before_timeout(const Trace& trace, const Log& output) {
    if (!trace.long_wait || !is_whole(*trace.long_wait) || !output.has(Sign::nccl_timeout)) return std::nullopt;
    Ranks ranks = *trace.long_wait;
    ranks.standstill = Ranks::Standstill::shown;
    return ranks;
}

std::vector<Ranks> ranks_to_report(const Trace& trace) {
    constexpr std::size_t most_calls = 256;
    std::vector<Ranks> jobs;
    if (trace.stall && !trace.stall->passed) {
        jobs = watched_jobs(*trace.stall);
    } else if (trace.part_of_job) {
        const bool was_waiting = trace.long_wait && (!trace.exit || trace.exit->failed());
        jobs.push_back(was_waiting ? *trace.long_wait : *trace.part_of_job);
    }
    for (Ranks& job : jobs) {
        for (ProcessGroup& group : job.groups) {
            for (auto& [number, progress] : group.ranks) {
                const std::size_t surplus = std::max(progress.calls.size(), most_calls) - most_calls;
                progress.calls.erase(progress.calls.begin(),
                                     progress.calls.begin() + static_cast<std::ptrdiff_t>(surplus));
            }
        }
    }
    return jobs;
}

}  // namespace cuwhy
