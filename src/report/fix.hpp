#pragma once

#include "actions/fix/search.hpp"
#include "report/style.hpp"

namespace cuwhy {

/// For `eval`: one line for each variable that differs from `before`.
std::string fix_shell_lines(const Variables& before, const FixResult& result);
/// What was tried and why, and for what is left, a message to send.
std::string fix_reasons(const FixResult& result, const Style& style);
std::string fix_json(const Variables& before, const FixResult& result);

}  // namespace cuwhy
