#include "analysis/hardware/faults.hpp"
#include "base/format.hpp"
#include "causes/cause.hpp"

namespace cuwhy::causes::row_remap_failure {
namespace {

Faults faults_of(const Hardware& hardware, const Card& card) {
    if (card.health.remap_failed == true) {
        return {{.action = Action::replace,
                 .summary = card.name() + " has bad memory that it could not remap",
                 .evidence = {nvml_evidence("a row remapping has failed")}}};
    }
    const std::uint64_t pages = card.health.retired_pages.value_or(0);
    if (pages < hardware.policy->retired_pages) return {};
    return {{.severity = Severity::warning,
             .action = Action::replace,
             .summary = formatted("{} has retired {} of bad memory, and has room for about 64", card.name(),
                                  counted(pages, "page")),
             .evidence = {nvml_evidence(formatted("{} retired; the threshold is {}", counted(pages, "page"),
                                                  hardware.policy->retired_pages))}}};
}

Findings rule(const Hardware& hardware) {
    return judge_cards(hardware, Id::row_remap_failure, faults_of);
}

}  // namespace

constexpr Cause cause{
    .title = "A GPU cannot retire its bad memory",
    .symptoms = "Xid 64, or \"Remapping Failure Occurred: Yes\".",
    .explanation = "The spare rows are used up, or the record could not be written.",
    .remedy =
        "After Xid 64, reset the GPU. If NVML then shows a failed remapping, take it out of use and have it replaced.",
    .quiet_when = "Rows were remapped successfully, or only a few pages were retired.",
    .explains = {Id::ecc_uncorrectable, Id::gpu_reset_required, Id::illegal_memory_access, Id::launch_timeout,
                 Id::cuda_error_unexplained},
    .on_hardware = rule,
};

}  // namespace cuwhy::causes::row_remap_failure
