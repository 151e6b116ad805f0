#pragma once

#include "analysis/finding.hpp"
#include "facts/machine.hpp"

namespace cuwhy {

/// Packages that overwrite each other, or that are built for different CUDA versions.
Findings package_conflicts(const PythonEnvironment& environment);

/// CuPy, from release 14, and RAPIDS open the newest CUDA libraries among the wheels, whatever they were built for.
bool takes_newest_wheels(const Package& package);

/// The toolkit's wheels, if they are of a CUDA after this major version. Only from CUDA 13 on have they these names.
std::vector<const Package*> toolkit_wheels_after(const PythonEnvironment& environment, int major);

/// Whether it is an extension that asks PyTorch for something that it does not have.
bool lacks_torch_symbol(const LinkProblem& problem);

}  // namespace cuwhy
