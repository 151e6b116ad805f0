#pragma once

#include "tracer/invocation.hpp"

/// Putting work on a stream, and breadcrumbs after it.
namespace cuwhy::tracer {

/// That of the call's stream.
Trail& trail_of(const Invocation& call, Word context);
/// So that the trail shows when all that is on the call's stream has finished.
void mark_stream(const Invocation& call, Word context);

// For the rest, the caller holds the trail's lock.

/// Makes the call and moves `work` to the log, if it succeeds. With `is_marked`, the caller then has its number
/// written.
bool run_on_trail(Invocation& call, Trail& trail, Work& work, bool is_marked);
/// Has the GPU write the number of the trail's latest work, unless it is to already.
BESIDE_HOT_PATH void drop_breadcrumb(Process& process, const Driver& driver, Trail& trail);
/// For a caller that has had that number written in another way.
void note_breadcrumb(Process& process, Trail& trail);
/// `run_on_trail`, with a breadcrumb where one is worth its cost.
void run_with_breadcrumb(Invocation& call, Trail& trail, Work& work);

}  // namespace cuwhy::tracer
