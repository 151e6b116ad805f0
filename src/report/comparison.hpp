#pragma once

#include "diagnose/compare/fleet.hpp"
#include "report/style.hpp"

namespace cuwhy {

std::string comparison_text(const PairComparison& pair, const Style& style);
std::string comparison_text(const FleetComparison& fleet, const Style& style);
std::string comparison_json(const PairComparison& pair);
std::string comparison_json(const FleetComparison& fleet);

}  // namespace cuwhy
