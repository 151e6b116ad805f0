#pragma once

#include <string>

namespace cuwhy {

/// The JSON Schema of a snapshot, made from the same table of names that reads and writes one.
std::string snapshot_schema();

}  // namespace cuwhy
