#pragma once

#include "analysis/finding.hpp"
#include "report/overview.hpp"
#include "report/style.hpp"

namespace cuwhy {

/// `machine` describes the node's GPUs, if they were looked at. A verbose style adds the stack of each group of ranks.
std::string hang_text(const Diagnosis& diagnosis, const std::vector<Row>& machine, const Style& style);

}  // namespace cuwhy
