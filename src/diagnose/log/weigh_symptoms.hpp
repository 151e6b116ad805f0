#pragma once

#include "diagnose/finding.hpp"
#include "facts/log.hpp"

namespace cuwhy {

/// Folds each of the log's symptoms under a finding that accounts for it, or else adds findings for its causes.
/// With `machine_checked`, a cause that a check would have found and did not is ruled out.
void weigh_symptoms(const Log& log, bool machine_checked, Findings& findings);

}  // namespace cuwhy
