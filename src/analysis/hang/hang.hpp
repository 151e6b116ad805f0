#pragma once

#include "analysis/finding.hpp"
#include "facts/ranks.hpp"

/// Who waits for whom among a job's ranks. It reads only `Ranks`, so any source can feed it.
namespace cuwhy {

struct Hang {
    enum class Kind : std::uint8_t {
        disagreement,  ///< ranks made different calls as the same collective
        lone_call,     ///< a few ranks are in a collective that the others do not make
        deadlock,      ///< ranks wait for each other in different calls
        absent,        ///< a rank that others wait for is in no collective
        gone,          ///< it has died or left
        late,          ///< it came, but after the timeout
        stuck_gpu,     ///< it made the call, and its GPU never began it
        fabric,        ///< every GPU began the same call
        all_arrived,   ///< every rank made the same call
        undecided,
    };
    /// One of the ways in which ranks made a collective.
    struct Side {
        Collective call;
        std::set<int> ranks;
    };

    Kind kind = Kind::undecided;
    std::set<int> guilty{};              ///< empty if the evidence cannot tell
    std::set<int> suspects{};            ///< then, the ranks that it does not clear
    std::optional<int> witness{};        ///< a rank that waits for them directly
    std::optional<std::size_t> group{};  ///< of a disagreement
    std::vector<Side> sides{};           ///< the largest first
    double seconds_late = 0;
};

/// None if no rank waits and none disagrees, or if the job is shown to be moving.
std::optional<Hang> find_hang(const Ranks& ranks);

/// Its cause, its ranks, its line, the table of who waits where, and its fix.
Finding finding_of(const Ranks& ranks, const Hang& hang);

/// "ranks 0-2", or "process 12 on gpu7" for one whose number is not known.
std::string name_ranks(const Ranks& ranks, const std::set<int>& numbers);
constexpr std::string_view same_calls_advice =
    "make every rank call the same collectives in the same order. Look for a branch on the rank or on the data, "
    "and for ranks with more batches than others";

// The parts of `find_hang`.

/// Whether two ranks' calls cannot be one collective. What is not known does not differ.
bool calls_differ(const Collective& a, const Collective& b);
std::optional<Hang> find_disagreement(const Ranks& ranks);
/// Follows each wait to the ranks that wait for no one.
std::optional<Hang> follow_waits(const Ranks& ranks);
/// From the stacks alone: the few ranks that are somewhere else than all the others.
std::optional<Hang> compare_stacks(const Ranks& ranks);

}  // namespace cuwhy
