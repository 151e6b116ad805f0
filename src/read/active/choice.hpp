#pragma once

#include "base/result.hpp"
#include "facts/active.hpp"
#include "facts/machine.hpp"

/// Which GPUs may be tested. Pure.
namespace cuwhy {

/// The UUIDs of the GPUs that --gpu names.
Result<Strings> uuids_named(const Machine& machine, const Strings& ids);

/// An entry for each of CUDA's devices that is among `uuids`, or for all if that is empty.
ActiveTest choose_gpus(const Machine& machine, const Strings& uuids, bool force);

}  // namespace cuwhy
