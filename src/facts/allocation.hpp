#pragma once

#include <vector>

#include "facts/machine.hpp"

/// Which GPUs a scheduler gave to whom.
namespace cuwhy {

/// The numbers of the GPUs that Slurm gave this step, or else this job.
std::vector<unsigned> slurm_gpu_indexes(const Variables& variables);

/// Whether it is certain that a scheduler or container runtime gave `gpu` to the job that cuwhy runs in.
bool was_given(const Machine& machine, const NvmlGpu& gpu);

}  // namespace cuwhy
