#include "read/inspect/job_finder.hpp"

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "read/inspect/rank_variables.hpp"
#include "read/inspect/system_call.hpp"

namespace cuwhy::live {
namespace {

bool is_launchers_name(std::string_view name) {
    constexpr std::string_view names =
        " bash sh dash zsh csh tcsh ksh fish slurm_script srun mpirun mpiexec mpiexec.hydra hydra_pmi_proxy orted "
        "prted prterun timeout time uv cuwhy ";
    return contains(names, formatted(" {} ", name));
}

class RankFinder {
public:
    RankFinder(const WatchedProcesses& processes, const ProcessTable& table) : processes_(&processes), table_(&table) {
        // In one process alone, it may as well be the rank of a matrix.
        const bool trusts_code =
            std::ranges::count_if(processes, [](const auto& one) { return one.second.rank_in_code().has_value(); }) > 1;
        for (const auto& [pid, process] : processes) {
            if (auto claim = rank_among(process.variables())) claims_.emplace(pid, std::move(*claim));
            // A spawned rank may have kept its parent's place.
            const auto in_code = process.rank_in_code();
            const bool has_own = claims_.contains(pid) && claims_.at(pid).variable == "RANK";
            const bool is_inherited = !claims_.contains(pid) || shares_parents_claim(process);
            if (in_code && trusts_code && !has_own && is_inherited)
                claims_.insert_or_assign(pid, RankClaim{"", *in_code});
        }
        for (const auto& [pid, process] : processes) {
            if (!processes.contains(process.status().parent)) visit(pid);
        }
        // Beside real ranks, a job's monitors and log shippers are of no interest.
        const auto is_bystander = [&](const LiveRank& rank) { return !rank.number && !at(rank.process.pid).has_gpu(); };
        if (!std::ranges::all_of(ranks, is_bystander)) std::erase_if(ranks, is_bystander);
    }

    [[nodiscard]] const RankClaim* claim_of(int pid) const {
        return claims_.contains(pid) ? &claims_.at(pid) : nullptr;
    }

    std::vector<LiveRank> ranks;

private:
    [[nodiscard]] const WatchedProcess& at(int pid) const { return processes_->at(pid); }

    [[nodiscard]] bool shares_parents_claim(const WatchedProcess& process) const {
        const int parent = process.status().parent;
        const auto theirs = processes_->contains(parent) ? rank_among(at(parent).variables()) : std::nullopt;
        return theirs && at(parent).is_python() && theirs->is_same(claims_.at(process.pid()));
    }

    /// A pool's worker that has a context or a rank of its own is a rank.
    [[nodiscard]] bool is_worker(int pid) const {
        const auto& frames = at(pid).first_frames();
        const LiveFrame* loop = find_first(frames, is_workers_loop);
        return loop != nullptr && (loop->function == "_worker_loop" || !at(pid).has_gpu());
    }

    [[nodiscard]] std::vector<int> children_of(int pid) const {
        auto children = table_->children_of(pid);
        std::erase_if(children, [&](int child) { return !processes_->contains(child); });
        return children;
    }

    template <typename Test>
    [[nodiscard]] bool any_below(int pid, const Test& test) const {
        return std::ranges::any_of(
            children_of(pid), [&](int child) { return !is_worker(child) && (test(child) || any_below(child, test)); });
    }

    [[nodiscard]] bool is_another_rank(int pid, int than) const {
        const RankClaim* claim = claim_of(pid);
        return claim != nullptr && (claim_of(than) == nullptr || !claim->is_same(*claim_of(than)));
    }

    /// As a script does that has started one copy of itself for each rank.
    [[nodiscard]] bool only_awaits_copies(int pid) const {
        const auto copies = std::ranges::count_if(children_of(pid), [&](int other) {
            return !is_worker(other) && at(other).status().name == at(pid).status().name;
        });
        if (claim_of(pid) != nullptr || copies < 2) return false;
        const bool joins = std::ranges::any_of(at(pid).first_frames(), [](const LiveFrame& frame) {
            return frame.function == "join" && contains(frame.file, "multiprocessing/");
        });
        using enum Blockage::Kind;
        return joins || holds(std::array{child, sleep, terminal}, blockage_of(pid, pid, system_call_of(pid, pid)).kind);
    }

    void visit(int pid) {
        const auto is_sign_of_rank = [&](int other) { return at(other).has_gpu() || is_another_rank(other, pid); };
        const bool is_named = is_launchers_name(at(pid).status().name);
        const bool is_launcher =
            !at(pid).has_gpu() && (any_below(pid, is_sign_of_rank) || only_awaits_copies(pid) ||
                                   (is_named && (!children_of(pid).empty() || processes_->size() > 1)));
        if (is_launcher) {
            for (const int child : children_of(pid)) {
                if (!is_worker(child)) visit(child);
            }
            return;
        }
        LiveRank rank{.number = {}, .process = {.pid = pid}};
        if (const RankClaim* claim = claim_of(pid)) rank.number = claim->rank;
        add_helpers(rank, pid);
        ranks.push_back(std::move(rank));
    }

    void add_helpers(LiveRank& rank, int pid) {
        for (const int child : children_of(pid)) {
            if (!is_worker(child) && is_another_rank(child, rank.process.pid)) {
                visit(child);
                continue;
            }
            rank.helpers.push_back({.pid = child});
            add_helpers(rank, child);
        }
    }

    const WatchedProcesses* processes_;
    const ProcessTable* table_;
    std::map<int, RankClaim> claims_;
};

/// The ranks that the launcher of this one started on this node, and that are no longer among its children.
std::vector<int> missing_beside(const WatchedProcess& process, const ProcessTable& table) {
    const auto claim = rank_among(first_variables(process.pid()));
    const int launcher = process.status().parent;
    if (!claim || !claim->local_rank || !claim->local_size || !table.all().contains(launcher)) return {};
    // A shell may stand between each rank and the launcher. MPI need not number a node's ranks in a row.
    const auto launchers = rank_among(first_variables(launcher));
    if ((launchers && launchers->is_same(*claim)) || (claim->variable != "RANK" && claim->size != claim->local_size))
        return {};
    std::set<int> missing;
    for (int local = 0; local < *claim->local_size; ++local) missing.insert(claim->rank - *claim->local_rank + local);
    for (const int sibling : table.children_of(launcher)) {
        if (const auto other = rank_among(first_variables(sibling))) missing.erase(other->rank);
    }
    return {missing.lower_bound(0), missing.lower_bound(claim->size.value_or(0))};
}

}  // namespace

std::vector<LiveJob> find_jobs(const WatchedProcesses& processes, const ProcessTable& table, bool were_chosen) {
    RankFinder finder(processes, table);
    std::map<std::pair<std::string, int>, LiveJob> by_key;
    for (auto& rank : finder.ranks) {
        const WatchedProcess& process = processes.at(rank.process.pid);
        const std::string name = job_among(process.variables());
        const int parent = process.status().parent;
        // Programs that were started from one shell have nothing to do with each other.
        const bool is_alone = !rank.number && (parent <= 1 || !table.all().contains(parent) ||
                                               is_launchers_name(table.all().at(parent).name));
        const int starter = were_chosen || (!name.empty() && rank.number) ? 0 : is_alone ? process.pid() : parent;
        LiveJob& job = by_key.try_emplace({name, starter}, LiveJob{name}).first->second;
        if (job.ranks.empty()) job.missing = missing_beside(process, table);
        if (const RankClaim* claim = finder.claim_of(process.pid())) job.size = std::max(job.size, claim->size);
        if (rank.number) std::erase(job.missing, *rank.number);
        if (std::ranges::count(job.ranks, rank.number, &LiveRank::number) > 0) rank.number.reset();
        job.ranks.push_back(std::move(rank));
    }
    std::vector<LiveJob> jobs;
    jobs.reserve(by_key.size());
    for (auto& [key, job] : by_key) jobs.push_back(std::move(job));
    return jobs;
}

}  // namespace cuwhy::live
