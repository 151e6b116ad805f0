// Joins what several nodes know of one job.
#include "base/ranges.hpp"
#include "facts/ranks.hpp"

namespace cuwhy {
namespace {

/// Visits every call, whether `ranks` is constant or not.
void each_call(auto& ranks, const auto& visit) {
    for (auto& group : ranks.groups) {
        for (auto& [number, progress] : group.ranks) std::ranges::for_each(progress.calls, visit);
    }
    for (auto& [number, rank] : ranks.ranks) {
        if (rank.last_call) visit(*rank.last_call);
        if (!rank.wait) continue;
        visit(rank.wait->call);
        for (auto& transfer : rank.wait->transfers) visit(transfer.call);
    }
}

/// What is known at first hand comes first.
void fill_in(Rank& rank, Rank more) {
    if (more.stack && !rank.stack) std::swap(rank, more);
    if (more.view > rank.view) {
        rank.view = more.view;
        rank.wait = std::move(more.wait);
    }
    if (!rank.last_call) rank.last_call = more.last_call;
    if (rank.host.empty()) rank.host = more.host;
    if (!rank.process) rank.process = more.process;
    rank.is_gone = rank.is_gone || (more.is_gone && !rank.stack);
    rank.is_heard = rank.is_heard || more.is_heard;
}

/// Each node counts down from -1 for the ranks that it cannot number. So do we for one whose number is taken by
/// another process, as when each node has numbered its own from 0.
void make_room(const Ranks& ranks, Ranks& more) {
    int lowest = ranks.ranks.empty() ? 0 : std::min(ranks.ranks.begin()->first, 0);
    for (const auto& group : ranks.groups) {
        for (const int member : group.members) lowest = std::min(lowest, member);
    }
    std::map<int, int> numbers;
    const auto move = [&](int number) {
        if (!numbers.contains(number)) numbers[number] = --lowest;
    };
    for (const auto& [number, rank] : more.ranks) {
        const Rank& known = ranks.at(number);
        const bool is_taken = rank.stack && known.stack && (rank.host != known.host || rank.process != known.process);
        if (number < 0 || is_taken) move(number);
    }
    for (const auto& group : more.groups) {
        for (const int member : group.members) {
            if (member < 0) move(member);
        }
    }
    renumber_ranks(more, numbers);
}

bool can_be_one(const ProcessGroup& a, const ProcessGroup& b) {
    const auto agree = [](int x, int y) { return x == y || x < 0 || y < 0; };
    return a.members.empty() || b.members.empty() || std::ranges::equal(a.members, b.members, agree);
}

/// For each of the other node's groups, the index that it gets among ours.
std::vector<std::size_t> pair_groups(Ranks& ranks, Ranks& more) {
    std::multimap<std::string, std::size_t> by_name;
    for (std::size_t at = 0; at < ranks.groups.size(); ++at) by_name.emplace(ranks.groups[at].name, at);
    std::vector<std::size_t> indexes;
    std::size_t next = ranks.groups.size();
    std::map<int, int> numbers;
    for (const auto& group : more.groups) {
        const auto [first, last] = by_name.equal_range(group.name);
        const auto same =
            std::find_if(first, last, [&](const auto& one) { return can_be_one(ranks.groups[one.second], group); });
        indexes.push_back(same == last ? next++ : same->second);
        if (same == last) continue;
        const auto& ours = ranks.groups[same->second].members;
        for (std::size_t at = 0; at < std::min(ours.size(), group.members.size()); ++at) {
            const auto [low, high] = std::minmax(ours[at], group.members[at]);
            if (low != high) numbers.emplace(low, high);
        }
    }
    renumber_ranks(ranks, numbers);
    renumber_ranks(more, numbers);
    return indexes;
}

void adopt_texts(Ranks& ranks, Ranks& more) {
    constexpr std::size_t most_kinds = 1000;
    std::vector<std::uint16_t> types{0};
    for (const auto& type : more.types) {
        const auto at = static_cast<std::size_t>(std::ranges::find(ranks.types, type) - ranks.types.begin());
        if (at == ranks.types.size() && at < most_kinds) ranks.types.push_back(type);
        types.push_back(at < ranks.types.size() ? static_cast<std::uint16_t>(at + 1) : 0);
    }
    const auto known_places = static_cast<std::uint32_t>(ranks.places.size());
    each_call(more, [&](Collective& call) {
        call.type = types.at(call.type);
        if (call.place != 0) call.place += known_places;
    });
    append(ranks.places, std::move(more.places));
}

}  // namespace

bool is_consistent(const Ranks& ranks) {
    const auto is_rank = [](int number) { return number > -Ranks::most && number < Ranks::most; };
    const auto is_count = [](std::int64_t count) { return count >= 0 && count < std::int64_t{1} << 60; };
    bool is_whole = ranks.size >= 0 && ranks.size <= Ranks::most;
    each_call(ranks, [&](const Collective& call) {
        is_whole =
            is_whole && call.place <= ranks.places.size() && call.type <= ranks.types.size() && is_count(call.sequence);
    });
    for (const auto& group : ranks.groups) {
        is_whole = is_whole && std::ranges::all_of(group.members, is_rank);
        for (const auto& [number, progress] : group.ranks)
            is_whole = is_whole && is_rank(number) && std::ranges::is_sorted(progress.calls, {}, &Collective::sequence);
    }
    return is_whole && std::ranges::all_of(ranks.ranks, [&](const auto& one) {
               const auto& wait = one.second.wait;
               return is_rank(one.first) &&
                      (!wait || (wait->group ? *wait->group < ranks.groups.size() : wait->transfers.empty()));
           });
}

void renumber_ranks(Ranks& ranks, const std::map<int, int>& numbers) {
    if (numbers.empty()) return;
    const auto renumbered = [&](int number) { return numbers.contains(number) ? numbers.at(number) : number; };
    for (auto& [number, rank] : std::exchange(ranks.ranks, {})) {
        const auto [entry, is_new] = ranks.ranks.try_emplace(renumbered(number), rank);
        if (!is_new) fill_in(entry->second, std::move(rank));
    }
    for (auto& group : ranks.groups) {
        std::ranges::transform(group.members, group.members.begin(), renumbered);
        for (auto& [number, progress] : std::exchange(group.ranks, {}))
            group.ranks.emplace(renumbered(number), std::move(progress));
    }
}

void merge_ranks(Ranks& ranks, Ranks more) {
    if (ranks.ranks.empty() && ranks.groups.empty() && ranks.places.empty() && ranks.size == 0) {
        ranks = std::move(more);
        return;
    }
    make_room(ranks, more);
    adopt_texts(ranks, more);
    const auto indexes = pair_groups(ranks, more);
    for (std::size_t at = 0; at < indexes.size(); ++at) {
        ProcessGroup& theirs = more.groups[at];
        if (indexes[at] == ranks.groups.size()) {
            ranks.groups.push_back(std::move(theirs));
            continue;
        }
        ProcessGroup& ours = ranks.groups[indexes[at]];
        if (ours.members.empty()) ours.members = std::move(theirs.members);
        ours.is_world = ours.is_world || theirs.is_world;
        ours.numbers_agree = ours.numbers_agree && theirs.numbers_agree;
        ours.ranks.merge(theirs.ranks);
    }
    for (auto& [number, rank] : more.ranks) {
        if (rank.wait && rank.wait->group) rank.wait->group = indexes[*rank.wait->group];
        fill_in(ranks.ranks[number], std::move(rank));
    }
    const bool has_moved = std::min(ranks.standstill, more.standstill) == Ranks::Standstill::disproved;
    ranks.standstill = has_moved ? Ranks::Standstill::disproved : std::max(ranks.standstill, more.standstill);
    ranks.size = std::max(ranks.size, more.size);
    ranks.is_size_known = ranks.is_size_known || more.is_size_known;
    ranks.has_dumps = ranks.has_dumps || more.has_dumps;
    ranks.has_roll_call = ranks.has_roll_call && more.has_roll_call;
    ranks.lost_a_peer = ranks.lost_a_peer || more.lost_a_peer;
    ranks.seconds_watched = std::max(ranks.seconds_watched, more.seconds_watched);
}

}  // namespace cuwhy
