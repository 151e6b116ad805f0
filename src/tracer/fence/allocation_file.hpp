#pragma once

#include <string>

#include "tracer/guard/allocation.hpp"
#include "tracer/work.hpp"

namespace cuwhy::tracer {

/// Writes the fenced allocations, and those that the suspects were given, as fault_files.hpp describes. Returns the
/// file's name; empty if there was no room for it.
std::string write_allocations(const Givens& fenced, const std::vector<Work>& suspects);

}  // namespace cuwhy::tracer
