#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace cuwhy {

/// Where a line stood, and whose it was.
struct Origin {
    std::size_t file = 0;
    std::uint64_t line = 0;
    std::optional<int> rank;
    std::string host;
    std::optional<double> time;  ///< seconds into the year

    [[nodiscard]] bool before(const Origin& other) const {
        return file != other.file ? file < other.file : line < other.line;
    }
};

/// What a line is worth by itself.
enum class Weight : std::uint8_t {
    shows,     ///< its sign is a cause id, and the line shows that cause directly
    suggests,  ///< the same, as the best reading
    warns,     ///< the same, for something that need not have stopped the program
    harmless,  ///< it only looks bad
    clue,      ///< its sign names a symptom or a fact, for the rules to weigh
};

/// A line that a pattern recognised.
struct Mention {
    Weight weight = Weight::clue;
    std::string summary;
    Strings values;  ///< what the pattern captured
    std::string text;
    Origin origin;

    [[nodiscard]] std::string value(std::size_t index) const { return index < values.size() ? values[index] : ""; }
};

/// The first lines of one sign, and the latest.
struct Mentions {
    static constexpr std::size_t most_kept = 200;
    std::vector<Mention> kept;
    std::uint64_t count = 0;
    std::set<int> ranks;
};

/// All that the rules know about some logs. Its size does not grow with theirs.
struct Log {
    Strings files;
    std::map<std::string, Mentions, std::less<>> signs;
    std::set<int> ranks_heard;

    [[nodiscard]] const std::vector<Mention>& all(std::string_view sign) const {
        static const std::vector<Mention> none;
        const auto found = signs.find(sign);
        return found == signs.end() ? none : found->second.kept;
    }
    [[nodiscard]] const Mention* first(std::string_view sign) const {
        return all(sign).empty() ? nullptr : all(sign).data();
    }
    /// The first of whichever of these signs, separated by spaces, comes first in the list.
    [[nodiscard]] const Mention* any(std::string_view names) const {
        for (const auto sign : words(names)) {
            if (const Mention* found = first(sign)) return found;
        }
        return nullptr;
    }
};

}  // namespace cuwhy
