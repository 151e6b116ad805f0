#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cuwhy {

enum class Ink : std::uint8_t { red, yellow, green, cyan, bold, dim };

/// How text is laid out for one stream.
struct Style {
    bool colour = false;
    std::size_t columns = 0;  ///< 0 leaves lines whole
    bool verbose = false;

    static Style for_descriptor(int descriptor, bool verbose = false);

    [[nodiscard]] std::string paint(Ink ink, std::string_view text) const;
    /// `text`, made printable, for a line that has `used` columns filled; further lines are indented by `indent`.
    [[nodiscard]] std::string wrap(std::string_view text, std::size_t used, std::size_t indent) const;
};

}  // namespace cuwhy
