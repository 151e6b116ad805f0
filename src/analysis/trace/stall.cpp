#include "analysis/hang/hang.hpp"
#include "analysis/trace/lineup.hpp"
#include "analysis/trace/rules.hpp"
#include "analysis/trace/words.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"

namespace cuwhy {
namespace {

std::string describe_state(const TracedProcess& process) {
    if (!process.running) return process.exit ? describe_exit(*process.exit) : "has ended";
    Strings names;
    for (const auto& call : process.inside) names.push_back(call.name);
    std::string text = names.empty()
                           ? formatted("outside CUDA for {:.0f} s, since {}", process.seconds_still, process.last_call)
                           : formatted("in {} for {:.0f} s", join(names, " and "), process.seconds_still);
    if (const auto& launch = process.running_kernel) {
        const std::string place = describe_stack(launch->place, launch->call.kernel);
        return formatted(
            "{}; its GPU runs {}{}{}", text, name_of(launch->call),
            launch->call.times > 1 ? formatted(" or one of the {} launches before it", launch->call.times - 1) : "",
            place.empty() ? "" : ", launched at " + place);
    }
    if (!process.last_kernel.empty())
        text += "; last kernel " + name_of(TracedCall{.name = "", .kernel = process.last_kernel});
    return text;
}

}  // namespace

Finding rank_stalled(const Trace& trace) {
    constexpr std::size_t most_listed = 64;
    const Stall& stall = *trace.stall;
    Finding finding{
        .id = Id::rank_stalled, .owner = Owner::user, .subject = {.host = trace.host}, .when = traced_at(stall.time)};
    std::vector<const TracedProcess*> waiting;
    std::vector<const TracedProcess*> absent;
    for (const auto& process : stall.processes) {
        if ((!process.has_worked && process.inside.empty()) || (!process.running && !process.rank)) continue;
        (process.running && !process.inside.empty() ? waiting : absent).push_back(&process);
        if (finding.evidence.size() == most_listed) continue;
        const std::string pid = process.rank ? formatted(", pid {}", process.pid) : "";
        finding.evidence.push_back(
            {Source::trace, formatted("{}{}\t{}", name_of(process), pid, describe_state(process))});
    }
    // Ranks that wait in the driver are waiting for one that is not there.
    const TracedProcess* odd = absent.size() == 1 && !waiting.empty() ? absent.front() : nullptr;
    const TracedProcess* named = odd != nullptr || waiting.empty() ? odd : waiting.front();
    if (named == nullptr && !absent.empty()) named = absent.front();
    finding.summary = "the program has made no progress on the GPU";
    if (odd != nullptr) {
        finding.summary = formatted("{} {}, while the rest wait in the driver", name_of(*odd),
                                    std::string_view(odd->running ? "makes no CUDA calls" : "has ended"));
        finding.subject.rank = odd->rank;
        finding.subject.process = odd->pid;
    }
    if (named != nullptr && named->running && !trace.exit)
        finding.fix = {"see where it is:", step::run(formatted("cuwhy hang --pid {}", named->pid))};
    const auto is_stuck = [](const TracedProcess* one) {
        return one->running_kernel && one->running_kernel->call.times == 1;
    };
    if (odd == nullptr && std::ranges::count_if(waiting, is_stuck) == 1) {
        const TracedProcess& stuck = **std::ranges::find_if(waiting, is_stuck);
        const SuspectLaunch& launch = *stuck.running_kernel;
        finding.summary = formatted("{} waits for {}, which does not end", name_of(stuck), subject_of(launch.call));
        finding.subject.rank = stuck.rank;
        finding.subject.process = stuck.pid;
        finding.location = location_of(launch.place, launch.call.kernel);
        finding.fix = {std::string(endless_kernel_advice)};
    }
    return finding;
}

}  // namespace cuwhy
