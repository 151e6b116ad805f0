#pragma once

#include "diagnose/finding.hpp"
#include "facts/machine.hpp"
#include "facts/trace.hpp"

namespace cuwhy {

/// False for the failures that healthy programs provoke on purpose.
bool matters(const Trace& trace, const TracedProcess& process, const Incident& incident);

/// One process's faults in the order of time, each with the failures that followed from it.
Findings judge_incidents(const Trace& trace, const TracedProcess& process, const Machine* machine);

}  // namespace cuwhy
