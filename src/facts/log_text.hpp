#pragma once

#include <map>
#include <set>

#include "base/text.hpp"

/// A log's own lines, for showing a quotation among them.
namespace cuwhy {

struct LogPosition {
    std::string file;  ///< empty if only one file was read
    std::uint64_t line = 0;

    auto operator<=>(const LogPosition&) const = default;
};

/// Consecutive lines, as a person would see them and with secrets masked.
struct Excerpt {
    std::uint64_t first_line = 1;
    Strings lines;
};

/// By the line that each surrounds.
using Excerpts = std::map<LogPosition, Excerpt>;

}  // namespace cuwhy
