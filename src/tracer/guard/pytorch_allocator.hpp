#pragma once

#include "tracer/process.hpp"

namespace cuwhy::tracer {

/// Steps in front of PyTorch's default allocator, once it is there, to pad or fence each tensor. It uses the loader.
void guard_pytorch_allocator(Process& process);

}  // namespace cuwhy::tracer
