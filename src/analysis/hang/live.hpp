#pragma once

#include "analysis/hang/hang.hpp"
#include "facts/inspection.hpp"

/// Judging a job whose processes were watched for some seconds.
namespace cuwhy {

/// Where the rank is, and whether it, its threads and its workers got anywhere.
RankStack stack_of(const LiveRank& rank, double seconds);

/// Adds the job's stacks and activity. A process takes the place of the rank that has its pid, if there is one. What
/// RAS said is used only if `ranks` has no groups yet.
void add_live_job(Ranks& ranks, const Inspection& inspection, const LiveJob& job);

enum class Pace : std::uint8_t { hung, unclear, moving };

struct JobState {
    Pace pace = Pace::moving;
    bool is_settled = true;  ///< a longer look would hardly say more
    std::optional<Finding>
        finding{};  ///< an error if it hangs, a warning if that is unclear, and at most a note if not
};

/// Without any rank that was watched, this is `find_hang`.
JobState judge_job(const Ranks& ranks);

// The parts of `judge_job`.

/// Who holds up whom, by their stacks.
struct Standoff {
    enum class Kind : std::uint8_t {
        elsewhere,  ///< `odd` are not where the others wait
        astray,     ///< `odd` are in a collective that the others did not call
        gone,       ///< `odd` have ended, or are ending
        slow,       ///< `odd` are working
        all_wait,   ///< for the GPU or for each other
        all_stand,  ///< and nothing shows that one waits for another
    };

    Kind kind = Kind::all_stand;
    Pace pace = Pace::unclear;
    std::set<int> odd{};
    std::set<int> waiters{};
    bool is_partial = false;  ///< the job has ranks that were not watched
};

Finding finding_of(const Ranks& ranks, const Standoff& standoff);
/// One row for all the ranks that do the same in the same place, those of `first` first.
std::vector<Evidence> watched_ranks_table(const Ranks& ranks, const std::set<int>& first, bool with_stacks);

}  // namespace cuwhy
