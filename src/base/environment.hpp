#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuwhy {

/// Environment variables by name.
struct Variables {
    std::map<std::string, std::string, std::less<>> values;

    [[nodiscard]] bool has(std::string_view name) const { return values.contains(name); }
    [[nodiscard]] std::optional<std::string> find(std::string_view name) const;
    /// Empty when unset.
    [[nodiscard]] std::string get(std::string_view name) const { return find(name).value_or(""); }
    /// `NAME=value` for each.
    [[nodiscard]] std::vector<std::string> assignments() const;
};

Variables own_variables();
/// From the NUL-separated form of /proc/PID/environ.
Variables parse_variables(std::string_view block);

}  // namespace cuwhy
