#pragma once

#include "diagnose/finding.hpp"
#include "diagnose/policy.hpp"

namespace cuwhy {

Verdict verdict_of(const Findings& findings, bool answered);

/// Folds consequences under their roots, applies the policy, puts the root cause first and gives the verdict.
/// `answered` says whether the command's own question was.
Diagnosis rank(Findings candidates, const Policy& policy, bool answered);

}  // namespace cuwhy
