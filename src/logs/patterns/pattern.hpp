#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "facts/log.hpp"

namespace cuwhy::logs {

/// One row of a table. It sees a line with its colours removed and its white space collapsed, and with any prefix
/// still on, so it must not be anchored at the start.
struct Pattern {
    Weight weight;
    std::string_view sign;
    /// Texts, separated by `||`, of which the line must contain one, in any case. In a long log, a text shorter than
    /// six bytes is noticed only just after another recognised line.
    std::string_view triggers;
    std::string_view regex{};    ///< if given, it must match too
    std::string_view summary{};  ///< `$1` is the first group
    bool may_wrap = true;        ///< whether it is also tried across the join of two lines
};

/// A row of a listing or a table, which is never continued on the next line.
constexpr Pattern row(std::string_view sign, std::string_view triggers, std::string_view regex) {
    return {Weight::clue, sign, triggers, regex, "", false};
}

std::span<const Pattern> harmless_patterns();
std::span<const Pattern> kernel_patterns();
std::span<const Pattern> nvidia_tool_patterns();
std::span<const Pattern> library_patterns();
std::span<const Pattern> framework_patterns();
std::span<const Pattern> compiler_patterns();
std::span<const Pattern> distributed_patterns();
std::span<const Pattern> platform_patterns();

}  // namespace cuwhy::logs
