#include "diagnose/log/quotes.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "nvidia/versions.hpp"

namespace cuwhy {

Evidence quote(const Log& log, const Mention& mention) {
    return {Source::log, mention.text, mention.origin.line,
            log.files.size() > 1 ? log.files.at(mention.origin.file) : ""};
}

Finding finding_at(const Log& log, const Mention& mention, Confidence confidence, std::string summary) {
    return {.confidence = confidence,
            .summary = std::move(summary),
            .evidence = {quote(log, mention)},
            .subject = {.host = mention.origin.host, .rank = mention.origin.rank},
            .origin = mention.origin};
}

void add_quote(Finding& finding, const Log& log, const Mention* mention) {
    if (mention == nullptr) return;
    const Evidence evidence = quote(log, *mention);
    const auto is_same = [&](const Evidence& other) {
        return other.line == evidence.line && other.file == evidence.file;
    };
    if (std::ranges::none_of(finding.evidence, is_same)) finding.evidence.push_back(evidence);
}

void add_repeats(Finding& finding, const Mentions& mentions) {
    if (mentions.count < 2) return;
    finding.evidence.push_back(
        {Source::log, formatted("{} lines in all say so{}", mentions.count,
                                mentions.ranks.size() > 1 ? ", from " + describe_ranks(mentions.ranks) : "")});
}

std::string describe_ranks(const std::set<int>& ranks) {
    constexpr std::size_t most_ranges = 12;
    Strings ranges;
    for (auto rank = ranks.begin(); rank != ranks.end() && ranges.size() <= most_ranges;) {
        const int first = *rank;
        int last = first;
        for (++rank; rank != ranks.end() && *rank - 1 == last; ++rank) last = *rank;
        ranges.push_back(first == last ? std::to_string(first) : formatted("{}-{}", first, last));
    }
    if (ranges.size() > most_ranges) ranges.back() = "...";
    return (ranks.size() == 1 ? "rank " : "ranks ") + join(ranges, ", ");
}

std::optional<int> runtime_version(const Mention& mention) {
    // A wheel's +cu124 comes as two groups.
    const bool is_split = mention.values.size() == 2 && !contains(mention.value(0), ".");
    return nvidia::parse_cuda_version(is_split ? join(mention.values, ".") : mention.value(mention.values.size() - 1));
}

bool driver_is_new_enough(const Log& log) {
    const Mention* driver = log.first("driver");
    const auto supported =
        driver != nullptr ? nvidia::cuda_of_branch(nvidia::driver_branch(driver->value(0))) : std::nullopt;
    return supported && !log.all("runtime").empty() &&
           std::ranges::all_of(log.all("runtime"), [&](const Mention& runtime) {
               return nvidia::driver_can_run(*supported, runtime_version(runtime).value_or(0));
           });
}

std::string assigned_value(const Mention& mention) {
    const std::string value = mention.value(0);
    const bool is_quoted = value.size() >= 2 && contains("\"'", value.substr(0, 1)) && value.back() == value.front();
    return is_quoted ? value.substr(1, value.size() - 2) : value;
}

}  // namespace cuwhy
