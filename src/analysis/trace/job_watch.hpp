#pragma once

#include "analysis/trace/stragglers.hpp"

namespace cuwhy {

/// Compares the ranks' NCCL calls several times a second, while their jobs run.
class JobWatch {
public:
    explicit JobWatch(LineFinder find_line) : stragglers_(std::move(find_line)) {}

    /// Keeps what the trace says of jobs up to date, and says whether it has just found their first
    /// mismatch. `now` is the wall clock's time before the journals were read.
    bool observe(const Journals& journals, double now, Trace& trace);

private:
    bool is_mismatch_clear(const Ranks& job, double now, bool has_ended);
    void follow_wait(const Ranks& job, double now, std::optional<Ranks>& long_wait) const;

    Stragglers stragglers_;
    std::optional<double> mismatch_seen_;
};

}  // namespace cuwhy
