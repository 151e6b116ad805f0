#pragma once

#include <string>

#include "base/result.hpp"
#include "facts/machine.hpp"

namespace cuwhy {

struct CollectOptions {
    std::string root;      ///< look at this folder as if it were `/`
    bool passive = false;  ///< files and NVML only
    double timeout_seconds = 30;
    bool all_holders = false;  ///< scan for holders even while every GPU is idle
};

Result<Machine> collect_machine(const CollectOptions& options);
/// As a process with these variables finds it. The loader reads its own only at the start, so this runs cuwhy anew.
Result<Machine> collect_machine_with(const Variables& variables, bool passive);

}  // namespace cuwhy
