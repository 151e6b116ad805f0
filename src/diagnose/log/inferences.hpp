#pragma once

#include "facts/log.hpp"

namespace cuwhy {

/// The log, with the signs that only several lines together show, and without the errors that it got over.
Log with_inferences(Log log);

}  // namespace cuwhy
