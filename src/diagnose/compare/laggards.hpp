#pragma once

#include "analysis/active/speeds.hpp"
#include "analysis/finding.hpp"
#include "analysis/policy.hpp"

/// The slow GPUs among those of several machines.
namespace cuwhy {

/// For each GPU that lags with no excuse, its worst measure.
std::vector<Lag> worst_lags(const std::vector<GpuSpeeds>& gpus);
Finding lag_finding(const GpuSpeeds& gpu, const Lag& lag);

/// For findings that need no linking: drops the ignored ones, and grades the rest as the settings say.
Findings apply_policy(Findings findings, const Policy& policy);

}  // namespace cuwhy
