#include "read/inspect/motion.hpp"

#include <unistd.h>

#include "base/file_tree.hpp"
#include "base/format.hpp"
#include "base/process_status.hpp"

namespace cuwhy::live {

std::optional<ThreadCounts> counts_of(int pid, int thread) {
    const auto text_of = [&](std::string_view name) {
        return FileTree().text(formatted("/proc/{}/task/{}/{}", pid, thread, name));
    };
    const auto count = [](std::string_view text) { return parse_number<std::uint64_t>(text).value_or(0); };
    const std::string line = text_of("stat");
    const auto status = parse_process_status(line);
    const auto cells = words(std::string_view(line).substr(line.rfind(')') + 1));
    if (!status || cells.size() < 13 || status->state == 'Z' || status->state == 'X') return std::nullopt;
    const std::string details = text_of("status");
    const std::string ids = field(details, "NSpid").value_or("");
    const std::string transfers = text_of("io");
    ThreadCounts counts{
        .name = status->name,
        .state = status->state,
        .inner_id = words(ids).empty() ? thread : parse_number(words(ids).back()).value_or(thread),
        .seconds_run =
            static_cast<double>(count(cells[11]) + count(cells[12])) / static_cast<double>(sysconf(_SC_CLK_TCK)),
        .wakeups = count(field(details, "voluntary_ctxt_switches").value_or("")),
        .bytes = count(field(transfers, "rchar").value_or("")) + count(field(transfers, "wchar").value_or("")),
        .page_faults = count(cells[7]) + count(cells[9])};

    const std::string schedule = text_of("schedstat");
    if (const auto times = words(schedule); times.size() > 1)
        counts.seconds_queued = 1e-9 * static_cast<double>(count(times[1]));
    return counts;
}

void StateHistory::add(std::uint64_t state, std::uint64_t call_chain) {
    constexpr std::size_t most_kept = 1000;
    if (states_.size() < most_kept) states_.try_emplace(state, Span{looks_}).first->second.last = looks_;
    if (call_chains_.size() < most_kept) call_chains_.insert(call_chain);
    if (looks_ > 0 && state != latest_) last_change_ = looks_;
    if (looks_ > 0 && state == latest_) {
        first_held_ = first_held_.value_or(state);
        last_held_ = state;
    }
    latest_ = state;
    ++looks_;
}

Motion::Change StateHistory::change() const {
    constexpr std::size_t most_in_a_polling_loop = 8;
    if (states_.size() < 2) return Motion::Change::none;
    if (states_.size() > most_in_a_polling_loop) return Motion::Change::onward;
    const bool has_left_for_good = first_held_ && states_.at(*first_held_).last < states_.at(last_held_).first;
    return has_left_for_good || states_.size() == looks_ ? Motion::Change::onward : Motion::Change::recurring;
}

}  // namespace cuwhy::live
