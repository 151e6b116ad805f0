#include "logs/scanner.hpp"

#include <algorithm>

#include "base/files.hpp"

namespace cuwhy::logs {
namespace {

constexpr std::size_t closely_read_bytes = 2 * mebibyte;
constexpr int lines_after_a_match = 4;
/// A longer line is read in pieces of this size, which overlap.
constexpr std::size_t longest_line = 8192;
constexpr std::size_t overlap = 512;

std::uint64_t count_newlines(std::string_view text) {
    // In blocks whose count fits a byte, which compilers turn into vector code.
    constexpr std::size_t block = 128;
    std::uint64_t total = 0;
    for (; text.size() >= block; text.remove_prefix(block)) {
        std::uint8_t count = 0;
        for (std::size_t at = 0; at < block; ++at)
            count = static_cast<std::uint8_t>(count + (text.data()[at] == '\n' ? 1 : 0));
        total += count;
    }
    return total + static_cast<std::uint64_t>(std::ranges::count(text, '\n'));
}

class Scanner {
public:
    Scanner(Matcher& matcher, std::size_t file) : matcher_(&matcher), file_(file) {}

    /// Returns how much it has dealt with. Unless `is_last`, that leaves an unfinished line for next time.
    std::size_t consume(std::string_view text, bool is_last) {
        std::size_t at = 0;
        while (at < text.size()) {
            if (consumed_ + at >= closely_read_bytes && lines_to_read_ == 0) {
                const std::size_t hit = matcher_->filter().find(text, at);
                const std::size_t start = line_start(text, at, std::min(hit, text.size()));
                line_ += count_newlines(text.substr(at, start - at));
                at = start;
                if (hit == std::string_view::npos) break;
            }
            const std::string_view ahead = text.substr(at, longest_line);
            const std::size_t end = ahead.find('\n');
            if (end == std::string_view::npos && ahead.size() < longest_line && !is_last) break;
            const bool matched = matcher_->read_line(ahead.substr(0, end), file_, line_);
            lines_to_read_ = matched ? lines_after_a_match : std::max(lines_to_read_ - 1, 0);
            if (end != std::string_view::npos) {
                ++line_;
                at += end + 1;
            } else {
                at += ahead.size() == longest_line ? longest_line - overlap : ahead.size();
            }
        }
        consumed_ += at;
        return at;
    }

private:
    /// The start of the line around `position`, but not before `floor` or more than half a piece back.
    static std::size_t line_start(std::string_view text, std::size_t floor, std::size_t position) {
        floor = std::max(floor, position - std::min(position, longest_line / 2));
        const auto newline = text.substr(floor, position - floor).rfind('\n');
        return newline == std::string_view::npos ? floor : floor + newline + 1;
    }

    Matcher* matcher_;
    std::size_t file_;
    std::uint64_t line_ = 1;
    std::uint64_t consumed_ = 0;
    int lines_to_read_ = 0;
};

}  // namespace

Result<> scan(LogFile& file, std::string text, std::size_t file_index, Matcher& matcher,
              const std::function<void()>& on_progress) {
    Scanner scanner(matcher, file_index);
    while (true) {
        const auto more = file.read_more(text);
        if (!more) return failure(more.error());
        text.erase(0, scanner.consume(text, !*more));
        if (!*more) return {};
        on_progress();
    }
}

}  // namespace cuwhy::logs
