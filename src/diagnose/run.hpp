#pragma once

#include <optional>

#include "analysis/finding.hpp"
#include "analysis/policy.hpp"
#include "facts/machine.hpp"
#include "facts/trace.hpp"

namespace cuwhy {

/// A look at the machine that would help to explain a run.
struct WantedCheck {
    bool passive = false;
    const TracedProcess* as_seen_by = nullptr;  ///< whose variables to look with
};
std::optional<WantedCheck> check_wanted_for(const Trace& trace);

/// `machine` is that look, if it was taken.
Diagnosis diagnose_run(const Trace& trace, Log output, const Machine* machine, const Policy& policy);

}  // namespace cuwhy
