#include "analysis/hardware/faults.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "causes/cause.hpp"
#include "facts/queries.hpp"
#include "nvidia/cuda_abi.hpp"
#include "nvidia/errors.hpp"
#include "nvidia/nvml_abi.hpp"
#include "nvidia/nvml_values.hpp"

namespace cuwhy::causes::nvlink_error {
namespace {

namespace nvml = nvidia::nvml;

constexpr const char* advice = "if it returns, have the board or the bridge serviced";

/// Fabric Manager trains the links one by one after a boot.
bool has_settled(const Machine& machine) {
    constexpr double training_seconds = 600;
    return machine.health && machine.health->uptime_seconds > training_seconds;
}

bool cuda_waits_for_fabric(const Machine& machine) {
    return cuda_returned(machine, nvidia::cu::system_not_ready) || cuda_returned(machine, nvidia::cu::fabric_not_ready);
}

/// A card without a bridge has no link up, and nor has a GPU that was passed to a virtual machine without its fabric.
Faults links_down(const Hardware& hardware, const Card& card) {
    const Machine& machine = *hardware.machine;
    const auto& up = card.health.nvlinks_up;
    if (!up || card.nvml == nullptr || card.nvml->mig_enabled || card.nvml->fabric_pending) return {};
    const auto peers = hardware.peers_of(card);
    unsigned of_peers = 0;
    for (const Card* peer : peers) of_peers = std::max(of_peers, peer->health.nvlinks_up.value_or(0));

    const bool has_switches = hardware.is_on_switches(card);
    const bool has_mig = std::ranges::any_of(peers, [](const Card* peer) { return peer->nvml->mig_enabled; });
    const bool is_whole_board =
        machine.place.platform == Platform::bare_metal && !has_mig && machine.kernel.pci.or_empty().gpus.size() >= 4;
    const unsigned of_model = has_switches || is_whole_board ? nvml::usual_nvlinks(card.nvml->name) : 0;
    const unsigned usual = std::max(of_peers, std::min(of_model, card.health.nvlinks.value_or(of_model)));
    const bool is_cut_off = *up == 0 && has_switches;
    if (!is_cut_off && (*up >= usual || (*up == 0 && of_model == 0))) return {};
    if (of_peers == 0 && cuda_waits_for_fabric(machine)) return {};  // Fabric Manager has not trained any

    std::string summary = formatted("{} has {} up", card.name(), *up == 0 ? "no NVLink" : counted(*up, "NVLink"));
    if (usual > 0)
        summary +=
            formatted(", where {} {}", std::string_view(usual == of_peers ? "its peers have" : "its model has"), usual);
    return {{.severity = has_switches && has_settled(machine) ? Severity::error : Severity::warning,
             .confidence = has_switches ? Confidence::likely : Confidence::possible,
             .summary = summary,
             .evidence = {nvml_evidence(formatted("{} up", counted(*up, "link")))},
             .advice = of_peers == 0 && has_switches
                           ? "but first see that nvidia-fabricmanager runs, since it trains the links"
                           : advice}};
}

Faults fabric_faults(const Card& card) {
    if (card.nvml == nullptr || card.nvml->fabric_status != nvml::success || card.nvml->mig_enabled) return {};
    Faults faults;
    const auto judge = [&](const nvml::FabricField& field, unsigned mask) {
        const nvml::FabricGrade grade = field.grade_in(mask);
        if (grade != nvml::FabricGrade::limited && grade != nvml::FabricGrade::broken) return;
        const bool is_broken = grade == nvml::FabricGrade::broken;
        faults.push_back(
            {.severity = is_broken ? Severity::error : Severity::warning,
             .action = is_broken ? Action::reset : Action::rerun,
             .summary = formatted("{} has trouble in the NVLink fabric: {}", card.name(), field.trouble),
             .evidence = {nvml_evidence(formatted("the fabric's {} is {}", field.name, field.value_in(mask)))},
             .advice = is_broken ? "if it stays, the log of the fabric's manager says why"
                                 : "check again in a few minutes; if it stays, read the log of the fabric's manager"});
    };
    for (const auto& field : nvml::fabric_fields()) judge(field, card.nvml->fabric_health_mask.value_or(0));
    judge(nvml::fabric_summary, card.nvml->fabric_health_summary.value_or(0));
    return faults;
}

Faults faults_of(const Hardware& hardware, const Card& card) {
    Faults faults = links_down(hardware, card);
    append(faults, fabric_faults(card));
    const int status = card.nvml != nullptr ? card.nvml->fabric_status.value_or(0) : 0;
    if (status != nvidia::nvml::success && status != nvidia::nvml::not_supported) {
        faults.push_back({.severity = cuda_waits_for_fabric(*hardware.machine) ? Severity::error : Severity::warning,
                          .summary = card.name() + " failed to join the NVLink fabric",
                          .evidence = {nvml_evidence("the fabric's status is " + nvidia::describe_nvml_error(status))},
                          .advice = "then restart nvidia-fabricmanager, whose log says why it failed"});
    }
    return faults;
}

Findings rule(const Hardware& hardware) {
    return judge_cards(hardware, Id::nvlink_error, faults_of);
}

}  // namespace

constexpr Cause cause{
    .title = "An NVLink or NVSwitch has failed",
    .symptoms =
        "Error 220, Xid 74 or 144 to 150, a fatal SXid, links that are down, or a fabric that NVML calls unhealthy.",
    .explanation = "A link between GPUs lost data.",
    .remedy = "Reset the node's GPUs and switches, or reboot. If it returns, have the board or bridge serviced.",
    .quiet_when =
        "The error is non-fatal or from before a reset, or the links are down because no bridge is fitted or MIG is "
        "on.",
    .explains = {Id::gpu_reset_required, Id::illegal_memory_access, Id::launch_timeout, Id::cuda_error_unexplained},
    .on_hardware = rule,
};

}  // namespace cuwhy::causes::nvlink_error
