#pragma once

#include <string_view>

namespace cuwhy::tracer {

/// Whether we export a function of NCCL's by this name.
bool is_traced_nccl_call(std::string_view symbol);
/// What to hand to a program that has looked up `real` under that name.
void* wrapped_nccl_call(std::string_view symbol, void* real);

}  // namespace cuwhy::tracer
