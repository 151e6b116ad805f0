#pragma once

#include "diagnose/finding.hpp"
#include "diagnose/policy.hpp"
#include "facts/log.hpp"
#include "facts/machine.hpp"

namespace cuwhy {

/// `reported` are findings from cuwhy's own JSON reports. `here`, if given, is the machine that wrote the log.
Diagnosis diagnose_log(const Log& log, Findings reported, const Machine* here, const Policy& policy);

}  // namespace cuwhy
