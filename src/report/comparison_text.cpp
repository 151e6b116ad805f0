#include "base/format.hpp"
#include "base/host_list.hpp"
#include "base/ranges.hpp"
#include "report/comparison.hpp"
#include "report/text.hpp"

namespace cuwhy {
namespace {

/// The findings, then `middle`, then what went unchecked.
std::string around(Diagnosis diagnosis, Strings middle, const Style& style) {
    for (auto& finding : diagnosis.findings) finding.subject = {};  // the summary already names the hosts
    Diagnosis gaps;
    gaps.unchecked = std::exchange(diagnosis.unchecked, {});
    Strings paragraphs = diagnosis_paragraphs(diagnosis, style);
    append(paragraphs, std::move(middle));
    append(paragraphs, diagnosis_paragraphs(gaps, style));
    return join(paragraphs, "\n");
}

std::string group_text(const PeerGroup& group, const Style& style) {
    std::string text = style.paint(Ink::bold, printable(group.model)) + ": " + counted(group.hosts.size(), "node");
    if (group.hosts.size() < 3 && group.outliers.empty())
        return text + formatted(", too few to have an odd one ({})\n", printable(compact_hosts(group.hosts)));
    text += group.outliers.empty() ? ", none of them odd\n" : "\n";
    for (const auto& outlier : group.outliers) {
        text += printable(formatted("  {} is {} on {}, but", outlier.what, outlier.usual, outlier.usual_count)) + "\n";
        for (const auto& [value, hosts] : outlier.others)
            text += formatted("    {} on {}\n", printable(value),
                              style.paint(Ink::yellow, printable(compact_hosts(hosts))));
    }
    return text;
}

}  // namespace

std::string comparison_text(const PairComparison& pair, const Style& style) {
    const std::array names{printable(pair.names[0]), printable(pair.names[1])};
    const std::size_t width = std::max(names[0].size(), names[1].size());
    std::string text =
        pair.differences.empty()
            ? formatted("The set-ups of {} and {} do not differ in anything that cuwhy knows to matter.\n", names[0],
                        names[1])
            : "Differences, the likeliest culprit first:\n";
    for (const auto& [what, values] : pair.differences) {
        text += formatted("  {}\n", style.paint(Ink::bold, printable(what)));
        for (std::size_t side = 0; side < names.size(); ++side)
            text += formatted("    {:{}}  {}\n", names.at(side), width, printable(values.at(side)));
    }
    return around(pair.diagnosis, {text}, style);
}

std::string comparison_text(const FleetComparison& fleet, const Style& style) {
    Strings groups;
    for (const auto& group : fleet.groups) groups.push_back(group_text(group, style));
    const std::string count =
        formatted("Compared {}{}\n\n", counted(fleet.nodes, fleet.has_tests ? "report" : "snapshot"),
                  std::string_view(fleet.diagnosis.findings.empty() ? "; none shows an error or a warning." : "."));
    return count + around(fleet.diagnosis, groups, style);
}

}  // namespace cuwhy
