#pragma once

#include "diagnose/finding.hpp"

namespace cuwhy {

/// Gives a finding from a log its owner and its fix. A log says little of where it was written, so these are general.
void add_general_advice(Finding& finding);

}  // namespace cuwhy
