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
    bool no_holders = false;   ///< and never
};

/// The environments among `programs` have their own libcufile probed too.
Result<Machine> collect_machine(const CollectOptions& options, std::optional<Programs> programs = std::nullopt);

}  // namespace cuwhy
