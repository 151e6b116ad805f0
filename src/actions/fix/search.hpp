#pragma once

#include "actions/fix/cache.hpp"
#include "diagnose/policy.hpp"

namespace cuwhy {

struct Attempt {
    enum class Outcome : std::uint8_t { passed, failed, untested };
    std::string cause;
    std::string problem;
    std::string remedy;
    Outcome outcome = Outcome::failed;
    std::string reason{};  ///< why it could not even be tried
};

struct FixResult {
    Machine machine;  ///< as it is with the variables below
    Variables variables;
    std::vector<Attempt> attempts;
    Findings left;  ///< the failures that remain

    [[nodiscard]] bool has(Attempt::Outcome outcome) const;
};

/// Tries remedies, each in a check of its own, and keeps those that turn a failing probe into a passing one.
Result<FixResult> search_for_fix(const Variables& variables, const Strings& paths, const Policy& policy,
                                 RemedyCache& cache);

}  // namespace cuwhy
