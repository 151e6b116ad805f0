#include <map>

#include "analysis/log/quotes.hpp"
#include "base/format.hpp"
#include "report/html/page.hpp"

namespace cuwhy::html {
namespace {

/// `looks` has each rank's class.
Markup rank_grid(const std::map<int, std::string>& looks) {
    constexpr int most_cells = 16'384;
    constexpr int most_numbered_cells = 256;
    if (looks.size() < 2 || looks.rbegin()->first >= most_cells) return {};
    const int size = looks.rbegin()->first + 1;
    const bool is_numbered = size <= most_numbered_cells;
    Markup cells;
    for (int rank = 0; rank < size; ++rank) {
        const std::string number = std::to_string(rank);
        const auto look = looks.find(rank);
        cells += element("i", is_numbered ? number : "",
                         {{"class", look != looks.end() ? look->second : ""}, {"title", "rank " + number}});
    }
    return element("div", cells, {{"class", is_numbered ? "cells numbered" : "cells"}, {"aria-hidden", "true"}});
}

Markup stack_of(const RankGroup& group) {
    Markup lines;
    for (const auto& line : group.stack) lines += element("div", line);
    if (lines.empty()) return lines;
    return folded(group.ranks.size() == 1 ? "Its stack" : "The stack of the first of them",
                  classed("div", "stack", lines), group.is_odd);
}

}  // namespace

std::vector<RankGroup> rank_groups_of(const Finding& finding) {
    if (!finding.rank_groups.empty() || finding.rarity > 0) return finding.rank_groups;
    const auto& first = finding.subject.rank;
    std::set<int> later = finding.spread.ranks;
    if (!first || later.erase(*first) == 0 || later.empty()) return {};
    return {{{*first}, describe_ranks({*first}), "met it first", true}, {later, describe_ranks(later), "met it too"}};
}

Markup rank_figure(const std::vector<RankGroup>& groups) {
    constexpr std::size_t colours = 6;  // the style sheet's `kind0` and so on
    constexpr std::size_t most_listed = 30;
    std::map<int, std::string> looks;
    Markup key;
    std::size_t plain = 0;
    std::size_t unlisted = 0;
    for (std::size_t at = 0; at < groups.size(); ++at) {
        const RankGroup& group = groups[at];
        const std::string look = group.is_odd ? "odd" : plain < colours ? formatted("kind{}", plain++) : "others";
        // A negative number only stands in for a process whose rank is not known.
        for (auto rank = group.ranks.lower_bound(0); rank != group.ranks.end(); ++rank) looks[*rank] = look;
        if (at < most_listed) {
            key += key_entry(look, group.name, group.state + stack_of(group));
        } else {
            unlisted += group.ranks.size();
        }
    }
    if (unlisted > 0) key += key_entry("others", counted(unlisted, "more rank"), "in other places");
    const Markup grid = rank_grid(looks);
    if (!grid.empty() && std::cmp_less_equal(looks.size(), looks.rbegin()->first))
        key += key_entry("", "the rest", "not shown to be involved");
    return key.empty() ? key : element("figure", grid + classed("ul", "key", key));
}

}  // namespace cuwhy::html
