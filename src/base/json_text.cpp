#include "base/json_text.hpp"

#include <nlohmann/json.hpp>

#include "base/encoding.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace cuwhy {

using Json = nlohmann::ordered_json;

namespace {

struct Container {
    bool is_object;
    std::size_t members = 1;
};

/// Before parsing, which takes quadratic time in an object's keys. Some rules do so in a list's length.
Result<> check_shape(std::string_view text) {
    constexpr std::size_t deepest = 64;
    constexpr std::size_t most_keys = 1000;
    constexpr std::size_t most_items = 20'000;
    constexpr std::size_t most_values = 1'000'000;
    std::vector<Container> open;
    std::size_t values = 0;
    bool in_string = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const char c = text[at];
        if (c == '"') in_string = !in_string;
        if (in_string && c == '\\') ++at;
        if (in_string) continue;
        if (c == '[' || c == '{') {
            open.push_back({c == '{'});
            ++values;
        } else if ((c == ']' || c == '}') && !open.empty()) {
            open.pop_back();
        } else if (c == ',' && !open.empty()) {
            auto& [is_object, members] = open.back();
            ++members;
            ++values;
            if (is_object && members > most_keys)
                return failure(formatted("an object with more than {} keys", most_keys));
            if (members > most_items) return failure(formatted("a list of more than {} items", most_items));
        }
        if (open.size() > deepest) return failure(formatted("nested deeper than {} levels", deepest));
        if (values > most_values) return failure(formatted("more than {} values", most_values));
    }
    return {};
}

}  // namespace

Result<Json> parse_json(std::string_view text) {
    const std::string utf8 = as_utf8(text);
    if (trim(utf8).empty()) return failure("it is empty");
    if (const auto shape = check_shape(utf8); !shape) return failure(shape.error());
    try {
        return Json::parse(utf8);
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
