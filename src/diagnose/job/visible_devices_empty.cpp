#include "base/format.hpp"
#include "diagnose/advice.hpp"
#include "diagnose/causes.hpp"
#include "diagnose/situation.hpp"
#include "facts/queries.hpp"
#include "nvidia/visible_devices.hpp"

namespace cuwhy {
namespace {

Findings rule(const Machine& machine) {
    const auto value = machine.variables.find("CUDA_VISIBLE_DEVICES");
    if (!value || cuda_starts(machine)) return {};
    const auto list = nvidia::read_visible_devices(*value, {});
    if (!value->empty() && list.stop != nvidia::VisibleDevices::Stop::negative) return {};
    return {{.confidence = Confidence::confirmed,
             .owner = Owner::user,
             .summary = formatted("CUDA_VISIBLE_DEVICES is {}, which hides every GPU",
                                  value->empty() ? "set but empty" : *value),
             .evidence = {variable_evidence(machine, "CUDA_VISIBLE_DEVICES")},
             .fix = reset_visible_devices(machine.place)}};
}

}  // namespace

constexpr Cause causes::visible_devices_empty{
    .id = "visible-devices-empty",
    .title = "CUDA_VISIBLE_DEVICES hides every GPU",
    .symptoms =
        "Error 100, or \"No CUDA GPUs are available\", while `nvidia-smi`, which ignores the variable, lists them.",
    .explanation =
        "An empty value is not the same as none: like `-1`, it hides all GPUs. It often comes from assigning a shell "
        "variable that was never set.",
    .remedy = "Unset the variable, or under a scheduler stop overwriting it.",
    .quiet_when = "The variable is unset, or `-1` only ends a list.",
    .explains = "cuda-error-unexplained",
    .on_machine = rule,
};

}  // namespace cuwhy
