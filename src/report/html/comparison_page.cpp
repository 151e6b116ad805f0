#include "base/format.hpp"
#include "base/ranges.hpp"
#include "report/html/page.hpp"
#include "report/html/reports.hpp"

namespace cuwhy {
namespace html {
namespace {

/// A node's standing, the worst first.
constexpr std::array standings{"error", "warning", "unknown", "differs", "ok"};
constexpr std::size_t unanswered = 2;
constexpr std::size_t differs = 3;

struct NodeRow {
    std::size_t standing = standings.size() - 1;
    Strings causes;
    std::map<std::size_t, Strings> odd_values;  ///< by the trait's place among its group's outliers
};
using NodeRows = std::map<std::string, NodeRow>;

NodeRows rows_of(const FleetComparison& fleet) {
    NodeRows rows;
    const auto row_at_most = [&](const std::string& host, std::size_t standing) -> NodeRow& {
        NodeRow& row = rows[host];
        row.standing = std::min(row.standing, standing);
        return row;
    };
    for (std::size_t at = 0; at < fleet.finding_hosts.size(); ++at) {
        const Finding& finding = fleet.diagnosis.findings[at];
        for (const auto& host : fleet.finding_hosts[at])
            row_at_most(host, finding.severity == Severity::error ? 0 : 1).causes.push_back(finding.id.name());
    }
    for (const auto& host : fleet.unanswered) row_at_most(host, unanswered);
    for (const auto& group : fleet.groups) {
        for (const auto& host : group.hosts) rows.try_emplace(host);
        for (std::size_t trait = 0; trait < group.outliers.size(); ++trait) {
            for (const auto& [value, hosts] : group.outliers[trait].others) {
                for (const auto& host : hosts) row_at_most(host, differs).odd_values[trait].push_back(value);
            }
        }
    }
    return rows;
}

Markup sorting_heading(const Markup& title, const std::string& remark = "") {
    return element("th", element("button", title) + (remark.empty() ? Markup() : element("small", remark)));
}

/// Past `columns`, the traits share the last cell.
Markup node_line(const std::string& host, const NodeRow& row, const PeerGroup& group, std::size_t columns) {
    const std::string standing = standings.at(row.standing);
    Markup cells =
        element("td", host) +
        element("td", classed("span", "badge " + standing, standing), {{"data-key", std::to_string(row.standing)}}) +
        element("td", join(row.causes, ", "));
    for (std::size_t trait = 0; trait < columns; ++trait) {
        const auto values = row.odd_values.find(trait);
        cells += element("td", values == row.odd_values.end() ? "" : join(values->second, ", "));
    }
    Strings rest;
    for (auto entry = row.odd_values.lower_bound(columns); entry != row.odd_values.end(); ++entry) {
        const Outlier& outlier = group.outliers[entry->first];
        rest.push_back(formatted("{} is {} (usually {})", outlier.what, join(entry->second, ", "), outlier.usual));
    }
    return element("tr", columns < group.outliers.size() ? cells + element("td", join(rest, "; ")) : cells);
}

Markup group_section(const PeerGroup& group, const NodeRows& rows) {
    constexpr std::size_t most_columns = 8;
    Markup cells;
    std::array<std::size_t, standings.size()> counts{};
    for (const auto& host : group.hosts) {
        const std::size_t standing = rows.at(host).standing;
        ++counts.at(standing);
        cells += element("i", {}, {{"class", standings.at(standing)}, {"title", host}});
    }
    Markup key;
    for (std::size_t at = 0; at < counts.size(); ++at) {
        if (counts.at(at) > 0) key += key_entry(standings.at(at), standings.at(at), counted(counts.at(at), "node"));
    }

    const std::size_t columns = std::min(group.outliers.size(), most_columns);
    Markup headings = sorting_heading("Node") + sorting_heading("State") + sorting_heading("Causes");
    for (std::size_t trait = 0; trait < columns; ++trait)
        headings += sorting_heading(group.outliers[trait].what, "usually " + group.outliers[trait].usual);
    if (columns < group.outliers.size()) headings += sorting_heading("Other differences");
    Strings hosts = group.hosts;
    std::ranges::stable_sort(hosts, {}, [&](const std::string& host) { return rows.at(host).standing; });
    Markup lines;
    for (const auto& host : hosts) lines += node_line(host, rows.at(host), group, columns);

    const Markup grid = element("div", cells, {{"class", "cells"}, {"aria-hidden", "true"}});
    return section(formatted("{}: {}", group.model, counted(hosts.size(), "node")),
                   element("figure", grid + classed("ul", "key", key)) + table(headings, lines, "sortable"));
}

/// Their summaries name the hosts already.
Diagnosis without_subjects(Diagnosis diagnosis) {
    for (auto& finding : diagnosis.findings) finding.subject = {};
    return diagnosis;
}

}  // namespace
}  // namespace html

std::string comparison_html(const PairComparison& pair) {
    using namespace html;
    Markup lines;
    for (const auto& [what, values] : pair.differences)
        lines += element("tr", element("td", what) + element("td", values[0]) + element("td", values[1]));
    const Markup headings = element("th", "Setting") + element("th", pair.names[0]) + element("th", pair.names[1]);
    const Markup differences = lines.empty()
                                   ? element("p", "The two do not differ in anything that cuwhy knows to matter.")
                                   : element("p", "The likeliest culprit comes first.") + table(headings, lines);
    return render({.command = "compare", .sections = section("Differences", differences)},
                  without_subjects(pair.diagnosis));
}

std::string comparison_html(const FleetComparison& fleet) {
    using namespace html;
    const NodeRows rows = rows_of(fleet);
    Page page{.command = "compare", .has_sortable_table = true};
    const auto sound = std::ranges::count_if(rows, [](const auto& row) { return row.second.standing >= differs; });
    page.headline = formatted("Compared {}. {} passed the check.", counted(fleet.nodes, "node"), sound);
    for (const auto& group : fleet.groups) page.lead += group_section(group, rows);
    return render(page, without_subjects(fleet.diagnosis));
}

}  // namespace cuwhy
