#pragma once

#include <map>

#include "base/clock.hpp"
#include "facts/trace.hpp"
#include "read/trace/journal_reader.hpp"
#include "read/trace/memory_histories.hpp"
#include "read/trace/output_reader.hpp"
#include "read/trace/stacks.hpp"
#include "read/trace/trace_folder.hpp"

namespace cuwhy {

/// Follows the records while the program runs. Those of ended processes are read and removed, so that a job with any
/// number of processes takes bounded room.
class Watcher {
public:
    explicit Watcher(const TraceFolder& folder) : folder_(&folder) {}

    /// Says whether any process has recorded something new, or ended.
    bool look();
    /// Whether a process that has used the GPU has been inside one call that long, or all such have made none.
    [[nodiscard]] bool is_stalled(double seconds) const;
    /// Whether any process that still runs has begun a call since that time of the wall clock.
    [[nodiscard]] bool has_moved_since(double time) const;
    /// Whether the driver is writing one for a process.
    [[nodiscard]] bool awaits_core_dump() const;
    /// As of the latest look.
    [[nodiscard]] Journals journals() const;
    /// Fills in the processes, totals and memory. `trace.exit`, if it has one, is that of `first_pid`.
    void read_into(Trace& trace, int first_pid);

private:
    struct Watched {
        int pid = 0;
        std::uint64_t changes = 0;
        std::vector<std::pair<std::uint64_t, Clock::time_point>> threads;  ///< each one's progress, and since when
        Clock::time_point moved = Clock::now();
        std::optional<Clock::time_point> inside_since;  ///< of the call that has lasted longest
        bool has_worked = false;
        bool awaits_core_dump = false;

        bool is_running = true;
        std::optional<double> ended;  ///< when that was noticed, by the wall clock
        bool is_gone = false;
    };
    bool look_at(const std::string& path, Watched& watched);
    std::optional<TracedProcess> read(const std::string& path, const Watched& watched, tracer::Session& session,
                                      TraceTotals& totals, MemoryHistories& memory);
    void retire(const Strings& paths);
    void look_at_journal(const std::string& path);

    const TraceFolder* folder_;
    StackReader stacks_;
    OutputReader output_;
    std::map<std::string, Watched> watched_;
    std::map<std::string, JournalReader> journals_;
    std::deque<Journal> ended_journals_;
    std::vector<TracedProcess> ended_;
    TraceTotals ended_totals_;
    MemoryHistories ended_memory_;
};

}  // namespace cuwhy
