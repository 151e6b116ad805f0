#include <cerrno>

#include "base/format.hpp"
#include "diagnose/causes.hpp"
#include "diagnose/situation.hpp"
#include "facts/allocation.hpp"
#include "facts/queries.hpp"

namespace cuwhy {
namespace {

bool has_gpu_allocation(const Variables& variables) {
    const std::string visible = variables.get("CUDA_VISIBLE_DEVICES");
    if (visible == "NoDevFiles") return false;
    return !slurm_gpu_indexes(variables).empty() || parse_number(variables.get("SLURM_GPUS_ON_NODE")).value_or(0) > 0 ||
           variables.has("SLURM_SHARDS_ON_NODE");
}

Findings rule(const Machine& machine) {
    const Variables& variables = machine.variables;
    const bool marked = variables.get("CUDA_VISIBLE_DEVICES") == "NoDevFiles";
    if ((!machine.place.in_slurm_job() && !marked) || has_gpu_allocation(variables)) return {};

    Finding finding{
        .owner = Owner::user,
        .summary = machine.place.in_slurm_job() ? formatted("Slurm job {} was given no GPU", machine.place.slurm_job)
                                                : "Slurm gave this job no GPU",
        .evidence = {marked ? variable_evidence(machine, "CUDA_VISIBLE_DEVICES")
                            : Evidence{Source::environment, "SLURM_JOB_GPUS and SLURM_STEP_GPUS are not set"}},
        .fix = {"ask for one, in a partition that has GPUs (srun and salloc take the same option):",
                "  #SBATCH --gres=gpu:1"}};
    if (cgroup_bars_all_gpus(machine)) {
        finding.evidence.push_back(node_evidence(*nodes_failing_with(machine, EPERM).front()));
    } else if (!marked && (!machine.kernel.pci || node_has_gpu(machine))) {
        // Nothing keeps this job from the GPUs: the site may not count them at all.
        // Where some are barred, it was given the rest, as a shell adopted into a job is.
        if (!cuda_starts(machine) || !nodes_failing_with(machine, EPERM).empty()) return {};
        finding.severity = Severity::note;
        finding.summary += ", but can reach some; they may belong to other jobs";
        return {finding};
    }
    finding.confidence = Confidence::confirmed;
    if (variables.has("SLURM_JOB_ID") && !variables.has("SLURMD_NODENAME") && !marked) {
        finding.summary =
            formatted("this shell is outside Slurm job {}'s steps, and has no GPU", machine.place.slurm_job);
        finding.evidence.front().text = "SLURMD_NODENAME is not set, as after salloc";
        finding.fix = {"start programs through srun, and give salloc --gres=gpu:1 if it was not:", "  srun cuwhy"};
    }
    return {finding};
}

}  // namespace

constexpr Cause causes::slurm_gpu_not_allocated{
    .id = "slurm-gpu-not-allocated",
    .title = "The Slurm job has no GPU",
    .symptoms =
        "Error 100, \"No devices were found\", a missing driver, or `CUDA_VISIBLE_DEVICES=NoDevFiles`, inside a job.",
    .explanation =
        "A job gets GPUs only by asking. Without them it may land on a node that has none, or be barred from those "
        "that are there.",
    .remedy = "Add `--gres=gpu:1` to `sbatch`, `srun` or `salloc`. After `salloc`, start programs with `srun`.",
    .quiet_when = "The job has GPUs or shards. Where the site lets every job reach them, it is only a note.",
    .explains =
        "no-gpu container-no-gpu container-device-access-lost device-permission-denied driver-library-missing "
        "uvm-unavailable visible-devices-empty visible-devices-invalid cuda-error-unexplained",
    .on_machine = rule,
    .usual_owner = Owner::user,
};

}  // namespace cuwhy
