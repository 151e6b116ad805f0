#pragma once

#include <string>

#include "analysis/finding.hpp"
#include "facts/trace.hpp"
#include "report/style.hpp"

namespace cuwhy {

/// How the run went, and what was guarded.
std::string run_outcome(const Trace& trace, const Diagnosis& diagnosis);
/// Null if no peak was recorded.
const TracedProcess* largest_at_peak(const Trace& trace);

/// One line if there is nothing to report, or the findings are a repeat.
std::string run_text(const Trace& trace, const Diagnosis& diagnosis, const Style& style, bool is_repeat = false);
std::string run_json(const Trace& trace, const Diagnosis& diagnosis);

}  // namespace cuwhy
