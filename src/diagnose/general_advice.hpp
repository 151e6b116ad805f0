#pragma once

#include "diagnose/finding.hpp"

namespace cuwhy {

/// Gives a finding the owner and the fix that suit any machine, since a log or a trace says little of its own.
void add_general_advice(Finding& finding);

}  // namespace cuwhy
