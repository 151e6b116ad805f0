#include "analysis/hardware/faults.hpp"
#include "base/format.hpp"
#include "causes/cause.hpp"
#include "nvidia/nvml_health_abi.hpp"
#include "nvidia/nvml_values.hpp"

namespace cuwhy::causes::gpu_reset_required {
namespace {

namespace nvml = nvidia::nvml;

Fault recovery_fault(const Card& card, unsigned code) {
    Fault fault{.evidence = {nvml_evidence(formatted("the recovery action is {}", code))}};
    if (const nvml::Recovery* recovery = nvml::find_recovery(code)) {
        fault.action = action_of(recovery->remedy).value_or(Action::rerun);
        if (fault.action == Action::rerun) fault.severity = Severity::warning;
        fault.summary = formatted("the driver says that {} needs {}", card.name(), recovery->wish);
        fault.advice = recovery->advice;
    } else {
        fault.severity = Severity::warning;
        fault.confidence = Confidence::possible;
        fault.summary = formatted("the driver says that {} needs recovery action {}, which this cuwhy does not know",
                                  card.name(), code);
        fault.advice = "first see what `nvidia-smi -q` gives as the recovery action";
    }
    return fault;
}

Faults faults_of(const Hardware& /*hardware*/, const Card& card) {
    Faults faults;
    if (const unsigned code = card.health.recovery_action.value_or(0); code != nvml::recovery::none)
        faults.push_back(recovery_fault(card, code));
    if (card.returned(nvml::reset_required)) {
        faults.push_back({.summary = formatted("the driver says that {} needs a reset", card.name()),
                          .evidence = {nvml_error_evidence(nvml::reset_required)}});
    }
    if (card.health.remap_pending == true || card.health.retirement_pending == true) {
        faults.push_back({.severity = Severity::warning,
                          .summary = card.name() + " has bad memory, which it retires at its next reset",
                          .evidence = {nvml_evidence("a row remapping or a page retirement is pending")},
                          .advice = "work can go on until then"});
    }
    return faults;
}

Findings rule(const Hardware& hardware) {
    return judge_cards(hardware, Id::gpu_reset_required, faults_of);
}

}  // namespace

constexpr Cause cause{
    .title = "A GPU needs a reset",
    .symptoms = "Xid 154, \"GPU requires reset\", or error 46 on a GPU that nobody uses.",
    .explanation = "After certain faults the driver refuses new work on the GPU.",
    .remedy = "Stop its processes and run `nvidia-smi --gpu-reset`, or reboot.",
    .quiet_when = "The recovery action is None.",
    .explains = {Id::illegal_memory_access, Id::launch_timeout, Id::driver_unresponsive, Id::cuda_error_unexplained},
    .on_hardware = rule,
    .usual_fix =
        [] {
            return Steps{"reboot, or stop the GPU's processes and reset it:",
                         step::run("sudo nvidia-smi --gpu-reset -i INDEX")};
        },
};

}  // namespace cuwhy::causes::gpu_reset_required
