#pragma once

#include "facts/core_dump.hpp"

namespace cuwhy {

/// Nothing if it shows no fault. The line has no source text yet.
std::optional<CoreDump> read_core_dump(std::string_view bytes);

}  // namespace cuwhy
