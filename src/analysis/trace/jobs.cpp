#include "analysis/trace/jobs.hpp"

#include <numeric>

#include "analysis/trace/words.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"

namespace cuwhy {
namespace {

struct NcclType {
    const char* name;
    std::int64_t bytes;
};
/// In the order of ncclDataType_t.
constexpr auto nccl_types = std::to_array<NcclType>({{"int8", 1},
                                                     {"uint8", 1},
                                                     {"int32", 4},
                                                     {"uint32", 4},
                                                     {"int64", 8},
                                                     {"uint64", 8},
                                                     {"float16", 2},
                                                     {"float32", 4},
                                                     {"float64", 8},
                                                     {"bfloat16", 2},
                                                     {"float8_e4m3", 1},
                                                     {"float8_e5m2", 1}});

/// One process with several ranks of a communicator is left out, since its calls have no one order.
bool has_one_rank(const Journal& journal) {
    std::set<std::uint64_t> ids;
    return !journal.communicators.empty() &&
           std::ranges::all_of(journal.communicators, [&](const auto& one) { return ids.insert(one.id).second; });
}

std::vector<Journals> sort_into_jobs(const Journals& journals) {
    std::vector<std::size_t> leaders(journals.size());
    std::iota(leaders.begin(), leaders.end(), 0);
    std::map<std::uint64_t, std::size_t> first_with;
    for (std::size_t at = 0; at < journals.size(); ++at) {
        for (const auto& communicator : journals[at]->communicators) {
            const std::size_t own = leaders[at];
            const std::size_t other = leaders[first_with.try_emplace(communicator.id, at).first->second];
            if (own != other) std::ranges::replace(leaders, own, other);
        }
    }
    std::vector<Journals> jobs(journals.size());
    for (std::size_t at = 0; at < journals.size(); ++at) jobs[leaders[at]].push_back(journals[at]);
    std::erase(jobs, Journals{});
    return jobs;
}

const Communicator& largest_of(const Journal& journal) {
    return *std::ranges::max_element(journal.communicators, {}, &Communicator::size);
}

/// The launcher's numbers, unless it gave none or the program made its own ranks. Empty if neither tells them apart.
std::map<int, const Journal*> number_ranks(const Journals& journals) {
    std::map<int, const Journal*> by_launcher;
    std::map<int, const Journal*> by_nccl;
    for (const Journal* journal : journals) {
        if (journal->rank) by_launcher[*journal->rank] = journal;
        by_nccl[largest_of(*journal).rank] = journal;
    }
    if (by_launcher.size() == journals.size()) return by_launcher;
    if (by_nccl.size() != journals.size()) by_nccl.clear();
    return by_nccl;
}

class JobBuilder {
public:
    JobBuilder(std::map<int, const Journal*> journals, const std::string& host) : journals_(std::move(journals)) {
        for (const auto& type : nccl_types) job_.types.emplace_back(type.name);
        job_.has_dumps = true;
        for (const auto& [number, journal] : journals_) {
            job_.size = std::max({job_.size, number + 1, largest_of(*journal).size});
            for (const auto& communicator : journal->communicators) add_member(communicator, number);
        }
        for (auto& group : job_.groups) complete(group);
        for (const auto& [number, journal] : journals_) add_rank(number, *journal).host = host;
        for (auto& group : job_.groups) read_bytes_as_their_type(group);
    }

    Ranks take() { return std::move(job_); }

private:
    void add_member(const Communicator& communicator, int number) {
        const auto [entry, is_new] = groups_.try_emplace(communicator.id, job_.groups.size());
        if (is_new) {
            ProcessGroup& group = job_.groups.emplace_back(ProcessGroup{formatted("{:08x}", communicator.id >> 32U)});
            for (int rank = 0; rank < communicator.size; ++rank) group.members.push_back(-1 - rank);
        }
        auto& members = job_.groups[entry->second].members;
        if (std::cmp_less(communicator.rank, members.size()))
            members[static_cast<std::size_t>(communicator.rank)] = number;
    }

    /// The members on other nodes are known only if the group is the whole job, in its order.
    void complete(ProcessGroup& group) {
        int position = 0;
        const auto is_in_order = [&](int member) { return member == position++ || member < 0; };
        if (std::ssize(group.members) != job_.size || !std::ranges::all_of(group.members, is_in_order)) return;
        std::iota(group.members.begin(), group.members.end(), 0);
        group.is_world = !std::exchange(job_.is_size_known, true);
        if (group.is_world) job_.job = group.name;
    }

    Collective collective_of(const Journal& journal, const NcclCall& call) {
        Collective collective{.sequence = call.sequence, .elements = call.elements, .operation = call.operation};
        if (call.sequence != 0) collective.root = call.peer;
        if (call.type < nccl_types.size()) collective.type = static_cast<std::uint16_t>(call.type + 1);
        const auto [place, is_new] = places_.try_emplace({&journal, call.place}, 0);
        if (const auto line =
                is_new && call.place != 0 ? location_of(journal.places.at(call.place - 1)) : std::nullopt) {
            job_.places.push_back(*line);
            place->second = static_cast<std::uint32_t>(job_.places.size());
        }
        collective.place = place->second;
        return collective;
    }

    static int member_of(const ProcessGroup& group, int rank) {
        return rank >= 0 && rank < std::ssize(group.members) ? group.members[static_cast<std::size_t>(rank)] : -1;
    }

    Wait wait_of(const Journal& journal) {
        const NcclCall& first = journal.unfinished.front();
        Wait wait{.group = groups_.at(journal.communicators[first.communicator].id),
                  .call = collective_of(journal, first),
                  .gpu_has_started = journal.gpu_has_started,
                  .since = first.time,
                  .when = traced_at(first.time)};
        for (const NcclCall& call : journal.unfinished) {
            if (first.sequence == 0 && call.sequence == 0 && call.communicator == first.communicator)
                wait.transfers.push_back(
                    {member_of(job_.groups[*wait.group], call.peer), collective_of(journal, call)});
        }
        if (wait.transfers.size() > 1) wait.call.operation = Operation::batch;
        return wait;
    }

    Rank& add_rank(int number, const Journal& journal) {
        Rank& rank = job_.ranks[number];
        rank.process = journal.pid;
        rank.is_gone = !journal.is_running || std::ranges::all_of(journal.communicators, &Communicator::is_closed);
        rank.view = journal.shows_gpu || rank.is_gone ? Rank::View::all_groups : Rank::View::none;
        if (!journal.unfinished.empty()) rank.wait = wait_of(journal);
        if (const auto& launch = journal.running; launch && launch->call.times == 1) {
            rank.kernel = name_of(launch->call);
            rank.kernel_launched = location_of(launch->place, launch->call.kernel);
        }
        std::vector<Progress*> progress;
        for (const auto& communicator : journal.communicators) {
            ProcessGroup& group = job_.groups[groups_.at(communicator.id)];
            Progress& own = *progress.emplace_back(&group.ranks[number]);
            own.entered = own.finished = communicator.entered;
            for (const auto& [what, count] : communicator.transfers)
                own.transfers[{member_of(group, what.first), what.second}] = count;
        }
        for (const NcclCall& call : journal.calls) {
            rank.last_call = collective_of(journal, call);
            if (call.sequence == 0) continue;
            Progress& own = *progress[call.communicator];
            own.calls.push_back(*rank.last_call);
            if (rank.wait && call.time >= *rank.wait->since) own.finished = std::min(own.finished, call.sequence - 1);
        }
        return rank;
    }

    /// Data that is only moved may be plain bytes on one rank, and have its type on another.
    static void read_bytes_as_their_type(ProcessGroup& group) {
        constexpr std::uint16_t uint8 = 2;
        for (auto& [number, progress] : group.ranks) {
            for (Collective& call : progress.calls) {
                if (call.type > uint8 ||
                    (call.operation != Operation::broadcast && call.operation != Operation::all_gather))
                    continue;
                for (const auto& [other, its_progress] : group.ranks) {
                    const Collective* theirs = its_progress.call(call.sequence);
                    if (theirs == nullptr || theirs->type < uint8 || call.type > uint8 ||
                        call.elements / nccl_types.at(theirs->type - 1U).bytes != theirs->elements)
                        continue;
                    call.type = theirs->type;
                    call.elements = theirs->elements;
                }
            }
        }
    }

    std::map<int, const Journal*> journals_;
    std::map<std::uint64_t, std::size_t> groups_;
    std::map<std::pair<const Journal*, std::size_t>, std::uint32_t> places_;
    Ranks job_;
};

}  // namespace

std::vector<Ranks> jobs_of(const Journals& journals, const std::string& host) {
    Journals usable;
    std::ranges::copy_if(journals, std::back_inserter(usable), [](const Journal* one) { return has_one_rank(*one); });
    std::vector<Ranks> jobs;
    for (const Journals& members : sort_into_jobs(usable)) {
        auto numbered = number_ranks(members);
        if (!numbered.empty()) jobs.push_back(JobBuilder(std::move(numbered), host).take());
    }
    return jobs;
}

bool is_whole(const Ranks& job) {
    return std::ranges::all_of(job.groups,
                               [](const ProcessGroup& group) { return group.ranks.size() == group.members.size(); });
}

}  // namespace cuwhy
