#pragma once

#include <string_view>

namespace cuwhy::tracer {

/// For each file that is about to be loaded. If Python is importing CuPy or PyTorch, arranges for the part of --guard
/// that only Python can reach.
void guard_python_package(std::string_view file);

}  // namespace cuwhy::tracer
