#include "logs/matcher.hpp"

#include <array>
#include <utility>

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "logs/clean_lines.hpp"

namespace cuwhy::logs {
namespace {

constexpr std::size_t most_ranks = 200'000;
constexpr std::size_t longest_quote = 240;
constexpr std::size_t joined_part = 200;

std::string fill_in(std::string_view summary, const Strings& groups) {
    std::string text;
    for (std::size_t at = 0; at < summary.size(); ++at) {
        const bool is_slot = summary[at] == '$' && at + 1 < summary.size() && is_digit(summary[at + 1]);
        const std::size_t group = is_slot ? static_cast<std::size_t>(summary[++at] - '1') : 0;
        if (!is_slot) text += summary[at];
        if (is_slot && group < groups.size()) text += groups[group];
    }
    return text;
}

/// The line, or of a long one the part around `start`.
std::string quote(const std::string& text, std::size_t start) {
    if (text.size() <= longest_quote) return text;
    const std::size_t from =
        std::min(start > longest_quote / 4 ? start - (longest_quote / 4) : 0, text.size() - longest_quote);
    return (from > 0 ? "..." : "") + text.substr(from, longest_quote) +
           (from + longest_quote < text.size() ? "..." : "");
}

Strings csv_cells(std::string_view line) {
    Strings cells;
    for (const auto cell : split(line, ',')) cells.emplace_back(trim(cell));
    return cells;
}

bool is_csv_header(std::string_view line) {
    constexpr auto columns =
        std::to_array<std::string_view>({"driver_version", "compute_mode", "ecc.errors.", "remapped_rows.",
                                         "retired_pages.", "_reasons.", "recovery_action"});
    return !contains(line, "--query") && !contains(line, " : ") &&
           std::ranges::any_of(columns, [&](auto column) { return contains(line, column); });
}

}  // namespace

std::vector<Pattern> all_patterns() {
    std::vector<Pattern> patterns;
    for (const auto table : {harmless_patterns(), kernel_patterns(), nvidia_tool_patterns(), library_patterns(),
                             framework_patterns(), compiler_patterns(), distributed_patterns(), platform_patterns()}) {
        patterns.insert(patterns.end(), table.begin(), table.end());
    }
    return patterns;
}

Matcher::Matcher(Log& log) : log_(&log), regexes_(patterns_.size()) {}

Strings Matcher::gather_triggers() {
    Strings triggers;
    for (std::size_t index = 0; index < patterns_.size(); ++index) {
        for (std::string_view rest = patterns_[index].triggers; !rest.empty();) {
            // A trigger may itself end in a bar.
            const auto bars = std::min(rest.find("||"), rest.size());
            const auto end = rest.substr(bars).starts_with("|||") ? bars + 1 : bars;
            triggers.emplace_back(rest.substr(0, end));
            trigger_owners_.push_back(index);
            rest.remove_prefix(std::min(end + 2, rest.size()));
        }
    }
    append(triggers, CudaErrorReader::triggers());
    return triggers;
}

void Matcher::record(std::string_view sign, Mention mention, const std::string& text, std::size_t start,
                     bool on_previous_line) {
    Strings& signs = on_previous_line ? previous_signs_ : signs_here_;
    const bool is_known = holds(signs, sign) || (on_previous_line && holds(signs_here_, sign));
    if (is_known && csv_columns_.empty()) return;
    signs.emplace_back(sign);

    auto entry = log_->signs.find(sign);
    if (entry == log_->signs.end()) entry = log_->signs.emplace(sign, Mentions{}).first;
    Mentions& mentions = entry->second;
    ++mentions.count;
    mention.origin = on_previous_line ? previous_origin_ : origin_;
    if (mention.origin.rank && mentions.ranks.size() < most_ranks) mentions.ranks.insert(*mention.origin.rank);
    if (mentions.kept.size() == Mentions::most_kept) mentions.kept.pop_back();
    mention.origin.host = speakers_.host(text);
    mention.text = quote(text, start);
    mentions.kept.push_back(std::move(mention));
}

bool Matcher::match_pattern(std::size_t index, const std::string& text, std::size_t seam) {
    const Pattern& pattern = patterns_[index];
    if (seam != 0 && !pattern.may_wrap) return false;
    if (!regexes_[index]) {
        Strings own;
        for (std::size_t at = 0; at < trigger_owners_.size(); ++at) {
            if (trigger_owners_[at] == index) own.push_back("\\Q" + triggers_[at] + "\\E");
        }
        regexes_[index].emplace(pattern.regex.empty() ? "(?i)" + join(own, "|") : std::string(pattern.regex));
    }
    auto found = regexes_[index]->search(text);
    if (!found || (seam != 0 && (found->start >= seam || found->end <= seam))) return false;
    std::string summary = fill_in(pattern.summary, found->groups);
    record(pattern.sign, {pattern.weight, std::move(summary), std::move(found->groups), "", {}}, text, found->start,
           seam != 0);
    return true;
}

bool Matcher::match(const std::string& text, std::size_t seam) {
    bool any = false;
    std::optional<std::size_t> tried;
    for (const std::size_t trigger : filter_.all_in(text)) {
        if (trigger >= trigger_owners_.size()) {
            const auto error = cuda_errors_.read(text);
            if (!error || (seam != 0 && (error->start >= seam || error->end <= seam))) break;
            record(formatted("cuda-{}", error->code), {}, text, error->start, seam != 0);
            return true;
        }
        const std::size_t index = trigger_owners_[trigger];
        if (std::exchange(tried, index) == index || !match_pattern(index, text, seam)) continue;
        if (patterns_[index].weight == Weight::harmless) return true;
        any = true;
    }
    return any;
}

/// nvidia-smi's CSV names a value once, in its header.
bool Matcher::read_csv(const std::string& line) {
    if (is_csv_header(line)) {
        csv_columns_ = csv_cells(line);
        return true;
    }
    const Strings cells = csv_columns_.empty() ? Strings{} : csv_cells(line);
    if (cells.size() != csv_columns_.size()) csv_columns_.clear();
    for (std::size_t at = 0; at < csv_columns_.size(); ++at) match(csv_columns_[at] + " : " + cells[at], 0);
    return !csv_columns_.empty();
}

bool Matcher::read_line(std::string_view raw, std::size_t file, std::uint64_t number) {
    bool any = false;
    for (auto& line : clean_lines(raw)) {
        const bool follows = origin_.file == file && number <= origin_.line + 1;
        previous_origin_ = origin_;
        previous_line_ = std::exchange(line_, std::move(line));
        previous_signs_ = std::exchange(signs_here_, {});
        // A traceback's lines have no time of their own.
        const auto time = speakers_.time(line_);
        origin_ = {file, number, speakers_.rank(line_), "", time || origin_.file != file ? time : origin_.time};
        if (origin_.rank && log_->ranks_heard.size() < most_ranks) log_->ranks_heard.insert(*origin_.rank);

        any = read_csv(line_) || any;
        any = match(line_, 0) || any;
        if (!follows || previous_line_.empty() || holds(previous_signs_, "harmless-message")) continue;
        // A terminal wraps in the middle of a word, and a mail program at a space.
        const std::string tail =
            previous_line_.substr(previous_line_.size() - std::min(previous_line_.size(), joined_part));
        for (const char* gap : {" ", ""})
            any = match(formatted("{}{}{}", tail, gap, line_.substr(0, joined_part)), tail.size()) || any;
    }
    return any;
}

}  // namespace cuwhy::logs
