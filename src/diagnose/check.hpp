#pragma once

#include "diagnose/finding.hpp"
#include "diagnose/policy.hpp"
#include "facts/machine.hpp"

namespace cuwhy {

/// What every rule makes of the machine, before ranking.
Findings machine_candidates(const Machine& machine);

Diagnosis diagnose_machine(const Machine& machine, const Policy& policy);

}  // namespace cuwhy
