#include <algorithm>

#include "analysis/advice.hpp"
#include "analysis/library_judgement.hpp"
#include "analysis/situation.hpp"
#include "base/format.hpp"
#include "causes/cause.hpp"
#include "facts/queries.hpp"
#include "nvidia/cuda_abi.hpp"

namespace cuwhy::causes::fabric_manager_not_ready {
namespace {

Findings rule(const Machine& machine) {
    const bool refused =
        cuda_returned(machine, nvidia::cu::system_not_ready) || cuda_returned(machine, nvidia::cu::fabric_not_ready);
    const auto pending =
        std::ranges::count_if(nvml_gpus(machine), [](const NvmlGpu* gpu) { return gpu->fabric_pending; });
    if (!refused && (pending == 0 || init_result(machine))) return {};

    const unsigned switches = machine.kernel.pci.or_empty().switches;
    Finding finding{
        .severity = refused ? Severity::error : Severity::warning,
        .confidence = confirmed_if(refused && (pending > 0 || switches > 0)),
        .summary =
            "the GPUs' NVLink fabric is not set up: Fabric Manager is stopped, still starting, or of another release",
        .fix = {formatted("{}start it; its release must be exactly the driver's:", on_the_host(machine.place)),
                step::run("sudo systemctl enable --now nvidia-fabricmanager")}};
    if (pending > 0)
        finding.evidence.push_back(
            {Source::probe, formatted("{} not yet in the fabric", counted(static_cast<std::size_t>(pending), "GPU"))});
    if (switches > 0) finding.evidence.push_back({Source::file, formatted("NVSwitches on the PCI bus: {}", switches)});
    if (!module_version(machine).empty()) finding.evidence.push_back(module_evidence(machine));
    return {finding};
}

}  // namespace

constexpr Cause cause{
    .title = "Fabric Manager has not set up the NVLink fabric",
    .symptoms =
        "Error 802, \"system not yet initialized\", or error 919, on an HGX or DGX node where `nvidia-smi` works.",
    .explanation =
        "GPUs joined by NVSwitches refuse CUDA until Fabric Manager has trained the links. It will not start unless "
        "its release equals the driver's.",
    .remedy = "Install the Fabric Manager of the driver's exact release, and start its service.",
    .quiet_when = "The GPUs have no fabric, or CUDA starts.",
    .explains = {Id::cuda_error_unexplained},
    .on_machine = rule,
    .usual_fix =
        [] {
            return Steps{"install the Fabric Manager of the driver's exact release, then start it:",
                         step::run("sudo systemctl enable --now nvidia-fabricmanager")};
        },
};

}  // namespace cuwhy::causes::fabric_manager_not_ready
