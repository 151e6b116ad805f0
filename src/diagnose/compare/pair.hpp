#pragma once

#include <array>

#include "analysis/active/speeds.hpp"
#include "analysis/finding.hpp"
#include "analysis/policy.hpp"
#include "diagnose/compare/traits.hpp"

namespace cuwhy {

/// What a comparison needs of one snapshot, or of one report of a test.
struct Examined {
    std::string name;
    Profile profile;
    Diagnosis diagnosis;
    std::vector<GpuSpeeds> speeds{};
};

struct Difference {
    std::string what;
    std::array<std::string, 2> values;
};

struct PairComparison {
    std::array<std::string, 2> names;
    Diagnosis diagnosis;                  ///< the problems of one side, then those of both; each names its side
    std::vector<Difference> differences;  ///< the likeliest culprit first
};

PairComparison compare_pair(const Examined& first, const Examined& second, const Policy& policy = {});

}  // namespace cuwhy
