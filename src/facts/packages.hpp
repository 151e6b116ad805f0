#pragma once

#include <string_view>

#include "facts/programs.hpp"

/// Questions about Python packages that collectors and rules both ask.
namespace cuwhy {

/// "PyTorch" for torch; empty for a package that is no framework.
std::string_view framework_of(std::string_view package);
/// Without the -cu12 or -cuda12x at its end.
std::string_view without_cuda_suffix(std::string_view package);
/// Whether it is known to open libcufile.
bool opens_cufile(std::string_view package);
const Package* find_package(const PythonEnvironment& environment, std::string_view name);

}  // namespace cuwhy
