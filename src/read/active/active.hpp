#pragma once

#include <functional>

#include "base/result.hpp"
#include "facts/machine.hpp"

namespace cuwhy {

struct TestOptions {
    Strings gpus{};  ///< as given to --gpu
    double seconds = 10;
    double timeout_seconds = 20;  ///< for each step of a probe
    bool force = false;
    /// Asked many times a second. Once it holds, the test ends and frees the GPUs.
    std::function<bool()> must_give_way{};
};

/// The machine as it was afterwards, with its test. Fails only if `gpus` names none.
Result<Machine> run_active_test(const TestOptions& options);

}  // namespace cuwhy
