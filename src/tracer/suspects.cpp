#include "tracer/suspects.hpp"

#include <ranges>
#include <set>
#include <span>

#include "tracer/guard/guard.hpp"

namespace cuwhy::tracer {
namespace {

struct SuspectGroup {
    const Work* first;
    std::uint32_t times;
};

std::vector<SuspectGroup> group_suspects(const Process& process, const std::vector<const Work*>& suspects,
                                         bool open_graphs) {
    std::vector<SuspectGroup> groups;
    std::map<std::pair<std::string_view, std::string_view>, std::size_t> group_of;
    for (const Work* work : suspects) {
        const std::string_view name = work->kernel ? work->kernel->name : calls[work->call].name;
        const auto [entry, is_new] = group_of.try_emplace({name, text_of(work->place)}, groups.size());
        if (is_new) groups.push_back({work, 0});
        ++groups[entry->second].times;
    }
    const auto is_graph = [](const SuspectGroup& group) { return group.first->graph != 0; };
    const auto launches = open_graphs && std::ranges::count_if(groups, is_graph) == 1
                              ? process.graphs.launches_of(std::ranges::find_if(groups, is_graph)->first->graph)
                              : nullptr;
    const std::span in_graph = launches ? std::span(*launches) : std::span<const Work>();
    const auto was_running = [&](const Work& launch) {
        return process.guard != nullptr &&
               std::ranges::any_of(process.guard->running_in_graphs(), [&](const Work* one) {
                   return one->kernel == launch.kernel && one->place == launch.place;
               });
    };
    const bool is_known = std::ranges::any_of(in_graph, was_running);
    for (const Work& launch : in_graph) {
        if (!is_known || was_running(launch)) groups.push_back({&launch, 1});
    }
    return groups;
}

}  // namespace

bool narrow_by_breadcrumbs(const WorkLog& log, std::vector<const Work*>& launches) {
    if (std::ranges::any_of(launches,
                            [](const Work* work) { return work->trail == nullptr || work->trail->is_broken; }))
        return false;
    std::vector<const Work*> running;
    std::set<const Trail*> begun;
    std::set<const Trail*> stopped;
    std::map<Word, std::uint64_t> unfinished;  // for each stream, its first launch whose breadcrumb is missing
    for (const Work* work : launches) {
        if (work->trail->has_passed(work->number)) continue;
        if (work->is_marked) unfinished.try_emplace(work->stream, work->number);
        if (stopped.contains(work->trail)) continue;
        // The launch that faulted may be older than all that are remembered.
        const bool is_first = begun.insert(work->trail).second;
        if (is_first && work->previous != 0 && log.find(work->previous) == nullptr &&
            !work->trail->has_passed(work->previous))
            return false;
        if (!is_first && work->follows_mark) {
            stopped.insert(work->trail);
            continue;
        }
        const auto awaited = unfinished.find(work->awaited.stream);
        const bool is_waiting = awaited != unfinished.end() && awaited->second <= work->awaited.work;
        if (!is_waiting) running.push_back(work);
        if (is_waiting || work->is_marked) stopped.insert(work->trail);
    }
    launches = std::move(running);
    return true;
}

void add_just_ended(const std::vector<const Work*>& in_flight, std::vector<const Work*>& suspects) {
    constexpr int most_on_a_trail = 2;
    std::map<const Trail*, int> added;
    for (const Work* work : std::views::reverse(in_flight)) {
        const Trail* trail = work->trail;
        if (trail != nullptr && trail->has_passed(work->number) && added[trail]++ < most_on_a_trail)
            suspects.push_back(work);
    }
}

std::vector<const Work*> write_suspects(Process& process, Event& event, const std::vector<const Work*>& suspects,
                                        bool open_graphs) {
    const std::size_t most_listed = open_graphs ? 40 : 6;
    Record& record = *process.record;
    auto groups = group_suspects(process, suspects, open_graphs);
    const std::size_t listed = std::min({groups.size(), most_listed, record.suspects.size() - record.suspects_used});
    event.first_suspect = record.suspects_used;
    event.suspects_listed = static_cast<std::uint32_t>(listed);
    event.suspects_unlisted = static_cast<std::uint32_t>(groups.size() - listed);
    // A fault is noticed soon after it happens, so the latest are the likeliest.
    const bool has_graph = !groups.empty() && groups.back().first->is_captured;
    std::vector<const Work*> written;
    for (const auto& [work, times] : has_graph ? std::span(groups).first(listed) : std::span(groups).last(listed)) {
        Suspect& suspect = record.suspects[record.suspects_used++];
        write_work(suspect.work, *written.emplace_back(work));
        suspect.work.times = times;
        suspect.in_graph = work->is_captured ? 1 : 0;
        suspect.has_ended =
            is_sticky(event.code) && work->trail != nullptr && work->trail->has_passed(work->number) ? 1 : 0;
        suspect.is_first_launch = !work->place && work->kernel ? 1 : 0;
        write_place(suspect.place, suspect.is_first_launch != 0 ? work->kernel->first_launched : work->place);
    }
    return written;
}

}  // namespace cuwhy::tracer
