#include "analysis/hang/live.hpp"
#include "base/ranges.hpp"

namespace cuwhy {
namespace {

std::optional<int> rank_with_pid(const Ranks& ranks, const std::string& host, const LiveProcess& process) {
    const auto* found = find_first(ranks.ranks, [&](const auto& one) {
        const Rank& rank = one.second;
        return (rank.host.empty() || rank.host == host) &&
               (rank.process == process.pid || rank.process == process.inner_pid);
    });
    return found != nullptr ? std::optional(found->first) : std::nullopt;
}

int unused_negative(const Ranks& ranks) {
    int lowest = ranks.ranks.empty() ? 0 : std::min(ranks.ranks.begin()->first, 0);
    for (const auto& group : ranks.groups) {
        for (const int member : group.members) lowest = std::min(lowest, member);
    }
    return lowest - 1;
}

/// RAS numbers ranks within a communicator, so their launcher's numbers are the better ones.
Ranks numbered_by_launcher(const LiveJob& job, const std::string& host) {
    Ranks ras = job.ras;
    std::map<int, int> numbers;
    for (const auto& rank : job.ranks) {
        const auto known = rank_with_pid(ras, host, rank.process);
        if (known && *known < 0 && rank.number) numbers[*known] = *rank.number;
    }
    renumber_ranks(ras, numbers);
    return ras;
}

}  // namespace

void add_live_job(Ranks& ranks, const Inspection& inspection, const LiveJob& job) {
    const bool has_launched_more = job.ras.standstill == Ranks::Standstill::disproved;
    if (ranks.groups.empty()) merge_ranks(ranks, numbered_by_launcher(job, inspection.host));
    if (ranks.job.empty()) ranks.job = job.name;
    for (const auto& live : job.ranks) {
        auto number = rank_with_pid(ranks, inspection.host, live.process);
        if (!number && live.number && !ranks.at(*live.number).stack) number = live.number;
        Rank& rank = ranks.ranks[number ? *number : unused_negative(ranks)];
        rank.host = inspection.host;
        rank.process = live.process.pid;
        rank.is_gone = live.process.has_ended;
        if (!rank.is_gone) rank.stack = stack_of(live, inspection.seconds);
    }
    for (const int number : job.missing) {
        Rank& rank = ranks.ranks[number];
        rank.is_gone = rank.is_gone || !rank.stack;
        rank.host = inspection.host;
    }
    ranks.size =
        std::max({ranks.size, job.size.value_or(0), ranks.ranks.empty() ? 0 : ranks.ranks.rbegin()->first + 1});
    ranks.is_size_known = ranks.is_size_known || job.size;
    ranks.standstill = has_launched_more ? Ranks::Standstill::disproved : Ranks::Standstill::shown;
    ranks.seconds_watched = inspection.seconds;
}

}  // namespace cuwhy
