#pragma once

#include "diagnose/compare/fleet.hpp"
#include "facts/log_text.hpp"
#include "facts/machine.hpp"
#include "facts/trace.hpp"
#include "report/overview.hpp"

/// Each command's page. A command with nothing to add to its findings needs only `html::render`.
namespace cuwhy {

std::string check_html(const Machine& machine, const Diagnosis& diagnosis);
std::string explain_html(const Diagnosis& diagnosis, Excerpts excerpts);
std::string run_html(const Trace& trace, const Diagnosis& diagnosis);
std::string hang_html(const Diagnosis& diagnosis, const std::vector<Row>& machine);
std::string comparison_html(const PairComparison& pair);
std::string comparison_html(const FleetComparison& fleet);

/// The lines of logs that the findings quote.
std::set<LogPosition> quoted_lines(const Diagnosis& diagnosis);

}  // namespace cuwhy
