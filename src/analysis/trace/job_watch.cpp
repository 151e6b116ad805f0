#include "analysis/trace/job_watch.hpp"

#include "analysis/hang/hang.hpp"
#include "analysis/trace/jobs.hpp"

namespace cuwhy {
namespace {

std::optional<double> first_wait_of(const Ranks& job) {
    std::optional<double> first;
    for (const auto& [number, rank] : job.ranks) {
        if (rank.wait) first = std::min(first.value_or(*rank.wait->since), *rank.wait->since);
    }
    return first;
}

auto count_gone(const Ranks& job) {
    return std::ranges::count_if(job.ranks, [](const auto& one) { return one.second.is_gone; });
}

}  // namespace

/// Which side is wrong shows only when the other ranks have made their calls too.
bool JobWatch::is_mismatch_clear(const Ranks& job, double now, bool has_ended) {
    constexpr double patience_seconds = 2;
    const auto mismatch = find_disagreement(job);
    if (!mismatch) return false;
    std::size_t callers = 0;
    for (const auto& side : mismatch->sides) callers += side.ranks.size();
    mismatch_seen_ = mismatch_seen_.value_or(now);
    return has_ended || callers == job.groups[*mismatch->group].ranks.size() ||
           now - *mismatch_seen_ >= patience_seconds;
}

/// A timeout ends the ranks one by one, and the picture from before that is the one that tells.
void JobWatch::follow_wait(const Ranks& job, double now, std::optional<Ranks>& long_wait) const {
    constexpr double long_seconds = 2;
    const bool is_same_job = long_wait && long_wait->groups.front().name == job.groups.front().name;
    if (is_same_job && count_gone(job) > count_gone(*long_wait)) return;
    if (is_same_job) long_wait.reset();
    if (now - first_wait_of(job).value_or(now) < long_seconds) return;
    long_wait = job;
    long_wait->standstill = Ranks::Standstill::dumped;
    for (auto& [number, rank] : long_wait->ranks) {
        const auto line = rank.wait || rank.is_gone ? std::nullopt : stragglers_.latest_line(*rank.process);
        if (line) rank.stack = RankStack{.location = line, .innermost = line->library_call};
    }
}

bool JobWatch::observe(const Journals& journals, double now, Trace& trace) {
    bool has_found = false;
    for (Ranks& job : jobs_of(journals, trace.host)) {
        stragglers_.observe(job, journals, now);
        follow_wait(job, now, trace.long_wait);
        if (!is_whole(job)) trace.part_of_job = job;
        if (trace.mismatch || !is_mismatch_clear(job, now, trace.exit.has_value())) continue;
        trace.mismatch = std::move(job);
        trace.mismatch_time = *mismatch_seen_;
        has_found = true;
    }
    trace.stragglers = stragglers_.found();
    return has_found;
}

}  // namespace cuwhy
