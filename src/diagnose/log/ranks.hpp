#pragma once

#include <optional>
#include <vector>

#include "diagnose/finding.hpp"
#include "facts/log.hpp"

/// Reading the log of a job with several ranks.
namespace cuwhy {

/// The rank whose own, ordinary death came before the others' NCCL errors, if the log shows one.
std::optional<Finding> first_rank_to_die(const Log& log);
/// The ranks that the log speaks of but never hears from.
std::vector<Unchecked> missing_ranks(const Log& log);

}  // namespace cuwhy
