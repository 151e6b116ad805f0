// Whether a job that was watched hangs, and because of whom. Stacks come first: the CPU runs ahead of the GPU, so
// counts of launched collectives can make an innocent rank look late.
#include "analysis/hang/live.hpp"
#include "base/ranges.hpp"

namespace cuwhy {
namespace {

JobState state_by_records(const Ranks& ranks, const Hang& hang) {
    Finding finding = finding_of(ranks, hang);
    return {finding.severity == Severity::error ? Pace::hung : Pace::unclear, true, std::move(finding)};
}

class PaceJudge {
public:
    explicit PaceJudge(const Ranks& ranks) : ranks_(&ranks) {
        for (const auto& [number, rank] : ranks.ranks) {
            if (rank.is_gone) gone_.insert(number);
            if (!rank.is_gone && rank.stack && rank.stack->activity != Activity::unwatched) watched_.insert(number);
        }
        // Records alone cannot tell a rank that waits from one that launched a collective and then got stuck.
        for (const auto& [number, rank] : ranks.ranks) {
            const bool has_frames = watched_.contains(number) && !rank.stack->frames.empty();
            if (!rank.is_gone && (has_frames ? rank.stack->waits_for_gpu : rank.wait.has_value()))
                waiters_.insert(number);
        }
        is_partial_ = std::cmp_less(watched_.size() + gone_.size(), ranks.size);
    }

    JobState judge() {
        if (ranks_->seconds_watched == 0 || ranks_->has_dumps) {
            const auto hang = ranks_->seconds_watched == 0 ? find_hang(*ranks_) : find_disagreement(*ranks_);
            if (hang) return with_table(state_by_records(*ranks_, *hang), hang->guilty);
        }
        if (watched_.empty()) return {};
        const auto working = where(watched_, [](const RankStack& one) { return one.activity == Activity::working; });
        if (ranks_->standstill == Ranks::Standstill::disproved) return {};
        if (!working.empty()) {
            // In a job that moves, a rank can be caught in a long wait too.
            const bool holds_up = working.size() <= waiters_.size() && !holds(waiters_, *working.begin());
            return holds_up ? state(Standoff::Kind::slow, Pace::moving, working) : JobState{};
        }
        const bool has_sure_waiters = !waiters_.empty();
        add_crowd();
        std::set<int> others = watched_;
        std::erase_if(others, [&](int rank) { return waiters_.contains(rank); });
        if (!gone_.empty() && !waiters_.empty()) return state(Standoff::Kind::gone, gone_pace(others), gone_);
        if (!waiters_.empty() && !others.empty()) return blame(others, has_sure_waiters);
        return has_sure_waiters ? among_waiters() : among_equals();
    }

private:
    [[nodiscard]] const RankStack& stack(int rank) const { return *ranks_->at(rank).stack; }

    template <typename Test>
    [[nodiscard]] std::set<int> where(std::set<int> numbers, Test test) const {
        std::erase_if(numbers, [&](int rank) { return !watched_.contains(rank) || !test(stack(rank)); });
        return numbers;
    }

    [[nodiscard]] bool any_is_unclear(const std::set<int>& numbers) const {
        return !where(numbers, [](const RankStack& one) { return one.activity == Activity::unclear; }).empty();
    }

    [[nodiscard]] bool lacks_stacks() const {
        return where(watched_, [](const RankStack& one) { return !one.frames.empty(); }).empty();
    }

    [[nodiscard]] std::string place_of(int rank) const {
        const RankStack& one = stack(rank);
        return one.location ? std::to_string(one.path) : one.innermost.empty() ? one.doing : one.innermost;
    }

    /// Ranks wait where a known waiter is. If none is known, they are taken to wait where most of them are.
    void add_crowd() {
        std::map<std::string, std::set<int>> places;
        for (const int rank : watched_) places[place_of(rank)].insert(rank);
        const bool has_waiters = !waiters_.empty();
        for (const auto& [place, here] : places) {
            const bool is_waiters_place = !where(here, [](const RankStack& one) { return one.waits_for_gpu; }).empty();
            const bool is_majority = 2 * here.size() > watched_.size() && (here.size() > 1 || !gone_.empty());
            if (has_waiters ? !is_waiters_place : !is_majority) continue;
            const auto awake = where(here, [](const RankStack& one) { return !one.is_stopped; });
            waiters_.insert(awake.begin(), awake.end());
        }
    }

    [[nodiscard]] JobState state(Standoff::Kind kind, Pace pace, std::set<int> odd = {}) const {
        const bool is_settled = pace == Pace::moving || (pace == Pace::hung && kind != Standoff::Kind::all_wait);
        return {pace, is_settled, finding_of(*ranks_, Standoff{kind, pace, std::move(odd), waiters_, is_partial_})};
    }

    [[nodiscard]] JobState with_table(JobState state, const std::set<int>& guilty) const {
        if (!watched_.empty()) append(state.finding->evidence, watched_ranks_table(*ranks_, guilty, false));
        return state;
    }

    /// At the end of a job, ranks leave while others still save or sleep.
    [[nodiscard]] Pace gone_pace(const std::set<int>& others) const {
        const auto in_doubt =
            where(waiters_, [](const RankStack& one) { return !one.waits_for_gpu && !one.frames.empty(); });
        return any_is_unclear(others) || any_is_unclear(in_doubt) ? Pace::unclear : Pace::hung;
    }

    [[nodiscard]] JobState blame(const std::set<int>& others, bool has_sure_waiters) const {
        const bool is_sure =
            !any_is_unclear(others) && (has_sure_waiters || (!lacks_stacks() && !any_is_unclear(waiters_)));
        const Pace pace = is_sure ? Pace::hung : Pace::unclear;
        // One that shuts down, or that polls, may itself be waiting for one that is blocked.
        const auto staying = where(others, [](const RankStack& one) { return !one.is_leaving; });
        if (staying.empty()) return state(Standoff::Kind::gone, pace, others);
        const auto blocked = where(staying, [](const RankStack& one) { return one.activity != Activity::looping; });
        return state(Standoff::Kind::elsewhere, pace, blocked.empty() ? staying : blocked);
    }

    /// A barrier holds the CPU, so ranks that wait somewhere else have taken another path.
    [[nodiscard]] std::optional<Hang> lone_collective() const {
        if (auto hang = compare_stacks(*ranks_); hang && hang->kind == Hang::Kind::lone_call) return hang;
        const auto odd = where(watched_, [](const RankStack& one) { return one.collective == Operation::barrier; });
        if (odd.empty() || 2 * odd.size() >= watched_.size() || is_partial_) return std::nullopt;
        return Hang{.kind = Hang::Kind::lone_call, .guilty = odd, .witness = *odd.begin()};
    }

    [[nodiscard]] JobState among_waiters() const {
        using enum Hang::Kind;
        const auto hang = find_hang(*ranks_);
        const bool has_parted = hang && (hang->kind == disagreement || hang->kind == deadlock);
        if (const auto lone = has_parted ? std::nullopt : lone_collective())
            return state(Standoff::Kind::astray, Pace::hung, lone->guilty);
        if (hang && hang->kind == absent && !hang->guilty.empty()) {
            // It may be busy on a node that was not looked at.
            if (where(hang->guilty, [](const RankStack& /*any*/) { return true; }).empty() &&
                *hang->guilty.begin() >= 0)
                return state(Standoff::Kind::elsewhere, Pace::unclear, hang->guilty);
        } else if (has_parted || (hang && (hang->kind == stuck_gpu || hang->kind == fabric))) {
            return with_table(state_by_records(*ranks_, *hang), hang->guilty);
        }
        return state(Standoff::Kind::all_wait, is_partial_ || watched_.size() < 2 ? Pace::unclear : Pace::hung);
    }

    [[nodiscard]] JobState among_equals() const {
        const auto blocked = where(watched_, [](const RankStack& one) { return one.activity == Activity::still; });
        const bool is_sure = !blocked.empty() && !any_is_unclear(watched_) && !lacks_stacks();
        JobState judged = state(Standoff::Kind::all_stand, is_sure ? Pace::hung : Pace::unclear,
                                watched_.size() == 1 && !is_partial_ ? watched_ : std::set<int>{});
        judged.is_settled = judged.is_settled || where(watched_, [](const RankStack& one) {
                                                     return one.activity != Activity::idle;
                                                 }).empty();
        return judged;
    }

    const Ranks* ranks_;
    std::set<int> watched_;
    std::set<int> gone_;
    std::set<int> waiters_;
    bool is_partial_ = false;
};

}  // namespace

JobState judge_job(const Ranks& ranks) {
    JobState state = PaceJudge(ranks).judge();
    if (!state.finding) return state;
    state.finding->is_from_ranks = true;
    state.finding->when = When{.is_logged = false};
    for (auto& item : state.finding->evidence) item.source = Source::probe;
    return state;
}

}  // namespace cuwhy
