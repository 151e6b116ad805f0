#pragma once

#include "tracer/invocation.hpp"

/// Carrying out the calls that put work on a stream or wait for it.
namespace cuwhy::tracer {

void submit_work(Invocation& call);
void record_event(Invocation& call);
void wait_for_work(Invocation& call);

}  // namespace cuwhy::tracer
