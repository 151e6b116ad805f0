#pragma once

#include "facts/machine.hpp"

namespace cuwhy {

/// Replaces the host name, user names and home folders with stable pseudonyms, wherever they occur, and
/// command lines with the bare program name.
Machine masked(Machine machine);

}  // namespace cuwhy
