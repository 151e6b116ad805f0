#pragma once

#include "diagnose/link.hpp"
#include "facts/trace.hpp"

/// What a traced run shows of ranks that disagree, wait or lag.
namespace cuwhy {

/// Nothing unless the trace has a mismatch.
Candidates judge_mismatch(const Trace& trace);
/// Of the trace's stall: what `cuwhy hang` would say, where that names anyone.
Findings judge_stall(const Trace& trace);
/// Whether the job was found to be at work, though not on its GPU.
bool is_only_slow(const Stall& stall);
/// For output that shows a collective's timeout, the ranks as they were before it; else none.
std::optional<Ranks> ranks_before_timeout(const Trace& trace, const Log& output);
/// What `explain` needs to join this node's ranks with the others'.
std::vector<Ranks> ranks_to_report(const Trace& trace);

}  // namespace cuwhy
