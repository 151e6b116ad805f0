#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>

#include "base/result.hpp"

namespace cuwhy {

/// Takes UTF-8 or UTF-16 with a byte-order mark, and refuses nesting deeper than 64.
Result<nlohmann::ordered_json> parse_json(std::string_view text);
/// Always valid: bytes that are not UTF-8 are replaced, and all but ASCII is escaped. `indent` -1 gives one line.
std::string dump_json(const nlohmann::ordered_json& value, int indent);

}  // namespace cuwhy
