#include "c10.hpp"

void c10::reportMemoryUsageToProfiler(void* /*address*/, long /*bytes*/, std::size_t /*allocated*/,
                                      std::size_t /*reserved*/, Device /*device*/) {}
void c10::reportOutOfMemoryToProfiler(long /*bytes*/, std::size_t /*allocated*/, std::size_t /*reserved*/,
                                      Device /*device*/) {}
