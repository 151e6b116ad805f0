#include "report/style.hpp"

#include <array>

#include "base/format.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"

namespace cuwhy {

Style Style::for_descriptor(int descriptor, bool verbose) {
    return {wants_colour(descriptor), terminal_columns(descriptor), verbose};
}

std::string Style::paint(Ink ink, std::string_view text) const {
    constexpr std::array codes{"1;31", "1;33", "1;32", "36", "1", "2"};
    return colour ? formatted("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(ink)), text) : std::string(text);
}

std::string Style::wrap(std::string_view text, std::size_t used, std::size_t indent) const {
    constexpr std::size_t narrowest = 40;
    std::string safe = printable(text);
    if (columns < narrowest || used + safe.size() <= columns) return safe;
    std::string wrapped;
    for (const auto word : words(safe)) {
        if (!wrapped.empty()) {
            const bool fits = used + 1 + word.size() <= columns;
            wrapped += fits ? " " : "\n" + std::string(indent, ' ');
            used = fits ? used + 1 : indent;
        }
        wrapped += word;
        used += word.size();
    }
    return wrapped;
}

}  // namespace cuwhy
