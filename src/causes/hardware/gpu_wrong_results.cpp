#include "analysis/active/active_faults.hpp"
#include "analysis/probe_runs.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "causes/cause.hpp"
#include "facts/queries.hpp"

namespace cuwhy::causes::gpu_wrong_results {
namespace {

Findings rule(const Machine& machine) {
    Findings findings;
    for (const auto* probe : cuda_probes(machine)) {
        const auto& trial = probe->report.trial;
        if (!trial || trial->wrong_values == 0) continue;
        findings.push_back(
            {.confidence = Confidence::confirmed,
             .summary = formatted("CUDA device {} gave wrong results, with no error", trial->ordinal),
             .evidence = {{Source::probe, formatted("{} came back wrong from the test kernel",
                                                    counted(trial->wrong_values, "value"))}},
             .fix = {"stop using this GPU; reset it and check again, and if it still fails have it replaced"},
             .subject = subject_of(machine, probe->report),
             .action = Action::reset});
    }
    return findings;
}

Findings test_rule(const Hardware& hardware) {
    Findings findings = judge_cards(hardware, Id::gpu_wrong_results, nullptr);
    append(findings, all_reduce_findings(*hardware.machine, Id::gpu_wrong_results));
    return findings;
}

}  // namespace

constexpr Cause cause{
    .title = "The GPU computes or copies wrongly",
    .symptoms = "NaNs, or results that differ between GPUs, with no error.",
    .explanation =
        "The GPU's memory, its arithmetic or a copy gave other values than the CPU computes. `cuwhy test` names the "
        "address or the SM.",
    .remedy = "Take the GPU out of use, reset it and test again. Replace it if the fault stays.",
    .quiet_when =
        "The values are right. The kernel of `cuwhy check` is small, so only `cuwhy test` tries all of the memory and "
        "every SM.",
    .on_machine = rule,
    .on_hardware = test_rule,
};

}  // namespace cuwhy::causes::gpu_wrong_results
