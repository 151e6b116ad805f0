#include "report/html/page.hpp"

#include <algorithm>

#include "base/format.hpp"

namespace cuwhy::html {
namespace {

std::string count_problems(const Diagnosis& diagnosis) {
    Strings counts;
    for (const Severity severity : {Severity::error, Severity::warning}) {
        const auto count = std::ranges::count(diagnosis.findings, severity, &Finding::severity);
        if (count > 0) counts.push_back(counted(static_cast<std::size_t>(count), name_of(severity)));
    }
    if (!counts.empty()) return "Found " + join(counts, " and ") + ".";
    return diagnosis.verdict == Verdict::ok ? "No error found." : "No error found, but see what went unchecked.";
}

Markup body_of(const Page& page, const Diagnosis& diagnosis) {
    const std::string verdict(name_of(diagnosis.verdict));
    const Markup header = element("p", classed("span", "badge " + verdict, verdict) + " cuwhy " + page.command) +
                          element("h1", page.headline.empty() ? count_problems(diagnosis) : page.headline);
    Markup content = page.lead;
    for (const auto& finding : diagnosis.findings) content += finding_card(finding, diagnosis.place, page.excerpts);
    std::vector<Row> gaps;
    gaps.reserve(diagnosis.unchecked.size());
    for (const auto& gap : diagnosis.unchecked) gaps.push_back({gap.what, gap.why});
    content += section("Unchecked", definitions(gaps)) + page.sections;
    return element("header", header) + element("main", content) + element("footer", "cuwhy " CUWHY_VERSION);
}

}  // namespace

Markup definitions(const std::vector<Row>& rows) {
    Markup items;
    for (const auto& row : rows) items += definition(row.label, row.text);
    return items.empty() ? items : element("dl", items);
}

std::string render(const Page& page, const Diagnosis& diagnosis) {
    const bool has_script = page.has_sortable_table;
    return formatted(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'{}">
<meta name="viewport" content="width=device-width, initial-scale=1">
{}
<style>{}</style>
</head>
<body>
{}
{}</body>
</html>
)",
                     std::string_view(has_script ? "; script-src 'unsafe-inline'" : ""),
                     element("title", formatted("cuwhy {}: {}", page.command, name_of(diagnosis.verdict))).source(),
                     style_sheet, body_of(page, diagnosis).source(),
                     has_script ? formatted("<script>{}</script>\n", sorting_script) : "");
}

}  // namespace cuwhy::html
