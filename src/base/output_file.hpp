#pragma once

#include <string>

#include "base/descriptor.hpp"
#include "base/result.hpp"

namespace cuwhy {

/// Opens a file to be written in place, with these further flags. A FIFO's reader gets a moment to come, and no more.
Result<Descriptor> open_output(const std::string& path, int flags);

}  // namespace cuwhy
