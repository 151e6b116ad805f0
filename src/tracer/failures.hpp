#pragma once

#include "tracer/invocation.hpp"

namespace cuwhy::tracer {

/// Records a call that is about to use an object that has ended, since the driver may crash on it.
RARELY_CALLED void begin_stale_call(const Invocation& call);
/// The call came back. If it succeeded, its handles had been handed out again in some way that we do not see.
RARELY_CALLED void end_stale_call(const Invocation& call);

RARELY_CALLED void note_failure(const Invocation& call);
/// For a call that succeeded where this thread's last such call had failed.
RARELY_CALLED void note_retry(const Invocation& call);

/// For each launch. The runtime can learn of a fault in ways that we do not see, and a program may never ask.
void look_for_fault_at_exit(const Invocation& call, Word context);

}  // namespace cuwhy::tracer
