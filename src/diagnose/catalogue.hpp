#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "diagnose/cause.hpp"

namespace cuwhy {

enum class Family : std::uint8_t { driver, job, packages, occupancy, program, several_gpus, hardware, otherwise };
std::string_view name_of(Family family);

struct CatalogueEntry {
    Family family;
    const Cause* cause;
};

/// Every cause, the more fundamental first. Findings of one severity are reported in this order.
std::span<const CatalogueEntry> catalogue();
/// The error suggests the nearest id.
Result<const Cause*> find_cause(std::string_view id);

}  // namespace cuwhy
