#pragma once

#include <set>

#include "facts/inspection.hpp"

namespace cuwhy::live {

/// The kernel's counts for one thread.
struct ThreadCounts {
    std::string name;
    char state = '?';
    int inner_id = 0;  ///< in its own PID namespace
    double seconds_run = 0;
    double seconds_queued = 0;
    std::uint64_t wakeups = 0;
    std::uint64_t bytes = 0;
    std::uint64_t page_faults = 0;
};

/// None if it has ended.
std::optional<ThreadCounts> counts_of(int pid, int thread);

/// The states in which one thread was seen, as hashes.
class StateHistory {
public:
    void add(std::uint64_t state, std::uint64_t call_chain);

    [[nodiscard]] Motion::Change change() const;
    [[nodiscard]] unsigned call_chains() const { return static_cast<unsigned>(call_chains_.size()); }
    /// Whether it changed at first, and not in the last third of the looks.
    [[nodiscard]] bool has_come_to_rest() const { return last_change_ > 0 && 3 * last_change_ < 2 * looks_; }
    /// Whether the latest state is the one to show: a loop that polls is seldom caught outside its sleep.
    [[nodiscard]] bool is_typical() const { return !first_held_ || latest_ == last_held_; }
    [[nodiscard]] std::size_t states_seen() const { return states_.size(); }

private:
    struct Span {
        std::size_t first = 0;
        std::size_t last = 0;
    };

    std::map<std::uint64_t, Span> states_;
    std::set<std::uint64_t> call_chains_;
    std::uint64_t latest_ = 0;
    std::optional<std::uint64_t> first_held_;  ///< seen twice in a row
    std::uint64_t last_held_ = 0;
    std::size_t looks_ = 0;
    std::size_t last_change_ = 0;
};

}  // namespace cuwhy::live
