#include "analysis/hardware/faults.hpp"
#include "base/format.hpp"
#include "causes/cause.hpp"
#include "nvidia/nvml_health_abi.hpp"

namespace cuwhy::causes::gpu_throttled {
namespace {

Faults faults_of(const Hardware& /*hardware*/, const Card& card) {
    using namespace nvidia::nvml::clocks;
    std::uint64_t reasons = card.health.clock_reasons.value_or(0);
    if ((reasons & idle) != 0) reasons &= ~software_thermal;  // idle laptops show it at any temperature
    if ((reasons & slowdowns) == 0) return {};
    return {{.severity = Severity::warning,
             .action = Action::rerun,
             .summary = formatted("{} is slowed down by {}", card.name(), describe_slowdowns(reasons)),
             .evidence = {nvml_evidence(formatted("the clock event reasons are {:#x}, in two samples", reasons))},
             .advice = slowdown_advice}};
}

Findings rule(const Hardware& hardware) {
    return judge_cards(hardware, Id::gpu_throttled, faults_of);
}

}  // namespace

constexpr Cause cause{
    .title = "A GPU is slowing itself down",
    .symptoms = "Slow steps, with a thermal or power-brake slowdown active in `nvidia-smi -q`.",
    .explanation = "It is too hot, or the power supply asked it to draw less.",
    .remedy = "Check the fans, the airflow and the power supplies.",
    .quiet_when = "The reason is idleness or the ordinary power cap.",
    .on_hardware = rule,
};

}  // namespace cuwhy::causes::gpu_throttled
