#include "base/host_list.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/format.hpp"
#include "base/ranges.hpp"

namespace cuwhy {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::size_t most_hosts = 1'000'000;
constexpr std::size_t longest_name = 255;

tl::unexpected<Error> too_many() {
    return failure(formatted("it names too many hosts, over {}", most_hosts));
}

tl::unexpected<Error> too_long() {
    return failure(formatted("a name in it is longer than {} characters", longest_name));
}

/// Its width, then its value: 017 and 17 are different hosts.
using Number = std::pair<std::size_t, unsigned>;

std::string spelt(std::size_t width, std::uint64_t value) {
    return formatted("{:0{}}", value, width);
}

std::string ranges_of(const std::set<Number>& numbers) {
    Strings ranges;
    for (auto at = numbers.begin(); at != numbers.end();) {
        const Number first = *at;
        Number last = first;
        for (++at; at != numbers.end() && spelt(at->first, at->second) == spelt(first.first, last.second + 1ULL); ++at)
            last = *at;
        ranges.push_back(spelt(first.first, first.second) +
                         (last == first ? "" : "-" + spelt(last.first, last.second)));
    }
    return numbers.size() == 1 ? ranges.front() : "[" + join(ranges, ",") + "]";
}

Result<Strings> expand_ranges(std::string_view text) {
    Strings numbers;
    for (const auto range : split(text, ',')) {
        const auto ends = split(range, '-');
        const auto first = parse_number<unsigned>(ends.front());
        const auto last = parse_number<unsigned>(ends.back());
        if (ends.size() > 2 || !first || last < first) return failure(formatted("'{}' is not a range", range));
        if (numbers.size() + (*last - *first) >= most_hosts) return too_many();
        if (ends.front().size() > longest_name) return too_long();
        for (std::uint64_t value = *first; value <= *last; ++value)
            numbers.push_back(spelt(ends.front().size(), value));
    }
    return numbers;
}

Result<Strings> with_each(const Strings& names, std::string_view ranges) {
    const auto numbers = expand_ranges(ranges);
    if (!numbers) return failure(numbers.error());
    if (names.size() * numbers->size() > most_hosts) return too_many();
    Strings longer;
    for (const auto& name : names) {
        for (const auto& number : *numbers) longer.push_back(name + number);
    }
    return longer;
}

}  // namespace

std::string compact_hosts(const Strings& names) {
    std::map<std::pair<std::string, std::string>, std::set<Number>> families;  // by what stands around the last number
    std::set<std::string> parts;
    for (const auto& name : names) {
        const std::size_t end = name.find_last_of(digits) + 1;
        const std::size_t start = end == 0 ? 0 : name.find_last_not_of(digits, end - 1) + 1;
        if (const auto value = parse_number<unsigned>(name.substr(start, end - start))) {
            families[{name.substr(0, start), name.substr(end)}].emplace(end - start, *value);
        } else {
            parts.insert(name);
        }
    }
    for (const auto& [around, numbers] : families) parts.insert(around.first + ranges_of(numbers) + around.second);
    return join({parts.begin(), parts.end()}, ",");
}

Result<Strings> expand_hosts(std::string_view list) {
    Strings all;
    Strings names{""};
    for (std::size_t at = 0; at <= list.size(); ++at) {
        if (at == list.size() || list[at] == ',') {
            if (!names.front().empty()) append(all, std::exchange(names, {""}));
            if (all.size() > most_hosts) return too_many();
        } else if (list[at] == '[') {
            const std::size_t close = list.find(']', at);
            if (close == std::string_view::npos) return failure("a [ is not closed");
            auto longer = with_each(names, list.substr(at + 1, close - at - 1));
            if (!longer) return longer;
            names = std::move(*longer);
            at = close;
        } else {
            for (auto& name : names) name += list[at];
        }
        if (names.back().size() > longest_name) return too_long();
    }
    return all;
}

}  // namespace cuwhy
