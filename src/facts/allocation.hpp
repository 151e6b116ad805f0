#pragma once

#include <optional>
#include <vector>

#include "facts/machine.hpp"

/// Which GPUs a scheduler gave to whom.
namespace cuwhy {

std::vector<unsigned> parse_indexes(std::string_view list);
/// The numbers of the GPUs that Slurm gave this step, or else this job.
std::vector<unsigned> slurm_gpu_indexes(const Variables& variables);

/// Whether Slurm's `indexes` include `gpu`; nothing if its numbering on this node is not certain.
std::optional<bool> slurm_lists(const Machine& machine, const NvmlGpu& gpu, const std::vector<unsigned>& indexes);

/// Whether a scheduler gave `gpu` to the job that cuwhy runs in or for; nothing if that cannot be told.
std::optional<bool> was_given(const Machine& machine, const NvmlGpu& gpu);

/// Whether Slurm may have given this job's GPUs to other jobs too.
bool shares_its_gpus(const Machine& machine);

/// The GPUs that CUDA may see, as far as that can be told before it starts.
std::vector<const NvmlGpu*> maybe_visible(const Machine& machine);

}  // namespace cuwhy
