#include "base/json_text.hpp"

#include <nlohmann/json.hpp>

#include "base/encoding.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace cuwhy {

using Json = nlohmann::ordered_json;

Result<Json> parse_json(std::string_view text) {
    constexpr int deepest = 64;
    const std::string utf8 = as_utf8(text);
    if (trim(utf8).empty()) return failure("it is empty");
    bool too_deep = false;
    const auto keep = [&](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
        too_deep = too_deep || depth > deepest;
        return !too_deep;
    };
    try {
        Json value = Json::parse(utf8, keep);
        if (too_deep) return failure(formatted("nested deeper than {} levels", deepest));
        return value;
    } catch (const Json::parse_error& error) {
        if (error.byte > utf8.size()) return failure("the JSON ends too early");
        const auto line = 1 + std::ranges::count(std::string_view(utf8).substr(0, error.byte - 1), '\n');
        return failure(formatted("not valid JSON at line {}", line));
    } catch (const Json::out_of_range&) {
        return failure("a number in it is too large");
    }
}

std::string dump_json(const Json& value, int indent) {
    return value.dump(indent, ' ', true, Json::error_handler_t::replace);
}

}  // namespace cuwhy
