#include "diagnose/log/ranks.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "diagnose/log/quotes.hpp"

namespace cuwhy {
namespace {

constexpr std::string_view peer_trouble = "nccl-timeout nccl-peer-gone nccl-connect";

bool precedes(const Origin& death, const Origin& trouble) {
    if (death.file == trouble.file) return death.line < trouble.line;
    return !death.time || !trouble.time || *death.time <= *trouble.time;
}

/// Whether that rank also waited for others, which makes it a victim.
bool also_waited(const Log& log, const Origin& origin) {
    return std::ranges::any_of(words(peer_trouble), [&](std::string_view sign) {
        const auto found = log.signs.find(sign);
        return found != log.signs.end() && origin.rank && found->second.ranks.contains(*origin.rank);
    });
}

}  // namespace

std::optional<Finding> first_rank_to_die(const Log& log) {
    const Mention* trouble = log.any(peer_trouble);
    if (trouble == nullptr) return std::nullopt;
    for (const std::string_view sign : {"exception", "killed", "segfault", "rank-died"}) {
        const Mention* first = nullptr;
        for (const auto& death : log.all(sign)) {
            // A launcher can report a kill after the survivors have complained.
            const bool reported_late =
                sign == "killed" && death.origin.rank && log.any("cancelled nccl-connect") == nullptr;
            if (also_waited(log, death.origin) || (!precedes(death.origin, trouble->origin) && !reported_late))
                continue;
            if (first == nullptr ||
                (death.origin.time && first->origin.time && *death.origin.time < *first->origin.time))
                first = &death;
        }
        if (first == nullptr) continue;
        const std::string who = first->origin.rank ? formatted("rank {}", *first->origin.rank) : "one rank";
        Finding finding = finding_at(log, *first, Confidence::likely,
                                     formatted("{} {} first, and the NCCL errors only follow from that", who,
                                               sign == "exception" ? "raised " + first->value(0) : "died"));
        finding.id = "rank-failed-first";
        return finding;
    }
    return std::nullopt;
}

std::vector<Unchecked> missing_ranks(const Log& log) {
    constexpr int most_ranks = 1'000'000;
    if (log.ranks_heard.empty() || log.any(peer_trouble) == nullptr) return {};
    int count = std::min(*log.ranks_heard.rbegin(), most_ranks) + 1;
    for (const auto& size : log.all("world-size"))
        count = std::max(count, std::min(parse_number(size.value(0)).value_or(0), most_ranks));
    std::set<int> missing;
    for (int rank = 0; rank < count; ++rank) {
        if (!log.ranks_heard.contains(rank)) missing.insert(missing.end(), rank);
    }
    if (missing.empty()) return {};
    return {{describe_ranks(missing), missing.size() == 1
                                          ? "its log is not here, and may hold an earlier failure"
                                          : "their logs are not here, and may hold an earlier failure"}};
}

}  // namespace cuwhy
