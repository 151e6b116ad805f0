#pragma once

#include "facts/machine.hpp"

namespace cuwhy {

/// Replaces the host name, user names and home folders with stable pseudonyms, wherever they occur.
Machine masked(Machine machine);

}  // namespace cuwhy
