#pragma once

#include "tracer/invocation.hpp"

namespace cuwhy::tracer {

/// Makes the program's call, exactly once, and records what matters about it.
Word dispatch(const Hook& hook, const Arguments& arguments);

}  // namespace cuwhy::tracer
