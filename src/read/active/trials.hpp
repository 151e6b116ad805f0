#pragma once

#include "facts/machine.hpp"

namespace cuwhy {

/// Enters each GPU's test among the machine's CUDA probes. So a hang, a crash or an error in it meets the same rules as
/// one in `check`. Pure.
void enter_as_trials(const ActiveTest& test, Probes& probes);

}  // namespace cuwhy
