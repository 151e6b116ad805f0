#pragma once

#include <deque>

#include "facts/log_text.hpp"

namespace cuwhy::logs {

/// The latest text that was read. Which lines matter is known only at the end, and a pipe cannot be read twice.
class KeptText {
public:
    static constexpr std::size_t room = 64 * mebibyte;

    void begin_file(std::string name);
    void add(std::string_view text);
    /// For those of the lines that are still kept.
    [[nodiscard]] Excerpts around(const std::set<LogPosition>& positions) const;

private:
    struct Piece {
        std::size_t file;
        std::uint64_t first_line;  ///< of which it may hold only the end
        std::string text;
    };
    /// From the start of line `first`, or of the first whole line after it that is kept, to the end of line `last`.
    [[nodiscard]] Excerpt lines_of(std::size_t file, std::uint64_t first, std::uint64_t last) const;

    Strings files_;
    std::deque<Piece> pieces_;
    std::uint64_t line_ = 1;
    std::size_t bytes_ = 0;
    bool starts_within_line_ = false;
};

}  // namespace cuwhy::logs
