#include "read/log/rule_check.hpp"

#include <map>

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "read/log/clean_lines.hpp"
#include "read/log/matcher.hpp"

namespace cuwhy::logs {
namespace {

std::string pattern_fault(const Rule& rule) {
    Strings patterns{rule.frame};
    for (const auto& [name, pattern] : rule.fields) patterns.push_back(pattern);
    patterns.push_back(rule.match);
    Strings groups;
    for (const auto& pattern : patterns) {
        const auto regex = Regex::compile(pattern);
        if (!regex) return "the pattern is not valid: " + regex.error().message;
        groups = regex->names();
    }
    if (rule.sign != Sign::wording) return "";
    const Regex slot(R"(\{(\w+)\})");
    for (auto found = slot.search(rule.summary); found; found = slot.search(rule.summary, found->end)) {
        if (const std::string& name = found->captures.values.front(); !holds(groups, name))
            return formatted("the summary has {{{0}}}, but match has no group (?<{0}>...)", name);
    }
    return "";
}

bool fires_on(Matcher& matcher, const Rule& rule, std::string_view example) {
    if (!rule.frame.empty()) return Regex(rule.frame).test(example);
    std::map<Sign, std::uint64_t> last_seen;
    std::uint64_t number = 0;
    for (const auto raw : split(example, '\n')) {
        ++number;
        std::string visible;
        for (const Hit& hit : matcher.match(collapse_spaces(visible_text(raw, visible)))) {
            if (!is_in_place(hit, last_seen, number)) continue;
            if (hit.rule == &rule) return true;
            last_seen[hit.sign] = number;
        }
    }
    return false;
}

}  // namespace

Strings check_rules(const RuleSet& rules, bool only_sites) {
    const auto is_wanted = [&](const Rule& rule) { return rule.is_sites || !only_sites; };
    Strings faults;
    for (const auto& rule : rules.rules) {
        if (const auto fault = is_wanted(rule) ? pattern_fault(rule) : ""; !fault.empty())
            faults.push_back(formatted("{}: {}", rule.origin, fault));
    }
    if (!faults.empty()) return faults;
    Matcher matcher(rules);
    for (const auto& rule : rules.rules) {
        if (!is_wanted(rule)) continue;
        for (const auto& example : rule.fires) {
            if (!fires_on(matcher, rule, example))
                faults.push_back(formatted("{}: the rule does not match its example: {}", rule.origin, example));
        }
        for (const auto& example : rule.quiet) {
            if (fires_on(matcher, rule, example))
                faults.push_back(formatted("{}: the rule matches its near miss: {}", rule.origin, example));
        }
    }
    return faults;
}

}  // namespace cuwhy::logs
