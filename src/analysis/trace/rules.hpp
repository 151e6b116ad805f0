#pragma once

#include <optional>

#include "analysis/finding.hpp"
#include "facts/machine.hpp"
#include "facts/trace.hpp"

/// The rules for a traced run. Those for an incident give nothing unless it is theirs.
namespace cuwhy {

struct Case {
    const Trace& trace;
    const TracedProcess& process;
    const Incident& incident;
    const Machine* machine;  ///< if it was checked
};

// lifetimes.cpp
std::optional<Finding> stale_handle(const Case& one);
std::optional<Finding> fork_after_init(const Case& one);
/// The process died inside a call.
std::optional<Finding> crash_in_call(const Trace& trace, const TracedProcess& process);

// kernels.cpp
std::optional<Finding> buffer_overrun(const Case& one);
std::optional<Finding> kernel_fault(const Case& one);
std::optional<Finding> bad_launch(const Case& one);

// fences.cpp
std::optional<Finding> fence_fault(const Case& one);

// memory.cpp
std::optional<Finding> out_of_memory(const Case& one);

// start.cpp
std::optional<Finding> second_driver(const Case& one);
/// Whether it kept CUDA from starting, so that the machine may hold its cause.
bool is_start_failure(const TracedProcess& process, const Incident& incident);
/// For a process that looked for the driver and never started it, though no call failed.
std::optional<Finding> driver_not_reached(const Trace& trace, const TracedProcess& process);
std::optional<Finding> runtime_too_new(const Trace& trace, const TracedProcess& process);
/// The libcufile that may have ended this process; null if there is none.
const TracedLibrary* aborted_with_cufile(const TracedProcess& process);
void add_library_evidence(Finding& finding, const TracedProcess& process);

// stall.cpp
Finding rank_stalled(const Trace& trace);

}  // namespace cuwhy
