#include "base/format.hpp"
#include "base/ranges.hpp"
#include "report/html/page.hpp"
#include "report/wording.hpp"

namespace cuwhy::html {
namespace {

Markup log_lines(const Excerpt& excerpt, std::uint64_t quoted) {
    Markup lines;
    std::uint64_t number = excerpt.first_line;
    for (const auto& line : excerpt.lines) {
        lines +=
            element(number == quoted ? "mark" : "div", element("span", line), {{"data-line", std::to_string(number)}});
        ++number;
    }
    return classed("div", "log", lines);
}

Markup evidence_of(const Finding& finding, const Excerpts& excerpts) {
    Markup items;
    for (const auto& remark : whereabouts(finding))
        items += definition(remark.label, remark.label == "at" ? element("code", remark.text) : remark.text);
    Markup surroundings;
    bool is_first_quote = true;
    for (const auto& item : finding.evidence) {
        if (item.is_of_rank_groups && !finding.rank_groups.empty()) continue;
        const auto tab = item.text.find('\t');
        if (item.line == 0) {
            items += tab == std::string::npos ? classed("dd", "wide", item.text)
                                              : definition(item.text.substr(0, tab), item.text.substr(tab + 1));
        } else if (finding.rarity == 0) {  // else the commonest cause of the symptom has quoted it
            items += definition(item.position(), element("code", item.text));
            const auto excerpt = excerpts.find({item.file, item.line});
            if (excerpt == excerpts.end()) continue;
            const bool is_open = std::exchange(is_first_quote, false) && finding.severity != Severity::note;
            surroundings += folded("The log around " + item.position(), log_lines(excerpt->second, item.line), is_open);
        }
    }
    for (const auto& consequence : finding.consequences) items += definition("led to", consequence.summary);
    return (items.empty() ? items : element("dl", items)) + surroundings;
}

Markup steps_box(const std::string& title, const Strings& steps) {
    Markup content;
    for (const auto& step : steps)
        content += step.starts_with("  ") ? element("pre", step.substr(2)) : element("p", step);
    return content.empty() ? content : classed("div", "steps", element("h3", title) + content);
}

}  // namespace

Markup finding_card(const Finding& finding, const Place& place, const Excerpts& excerpts) {
    const std::string severity(name_of(finding.severity));
    Markup tags = classed("span", "badge " + severity, severity) + " " + element("code", finding.id.name());
    if (finding.severity != Severity::note) tags += formatted(" ({})", name_of(finding.confidence));
    const std::string_view owner = finding.owner == Owner::user ? "you" : name_of(finding.owner);
    const Markup content = classed("p", "tags", tags) + element("h2", finding.summary) +
                           steps_box(formatted("Fix ({})", owner), render_steps(finding.fix, place)) +
                           steps_box("Workaround (you)", render_steps(finding.workaround, place)) +
                           rank_figure(rank_groups_of(finding)) + evidence_of(finding, excerpts);
    return classed("article", severity, content);
}

}  // namespace cuwhy::html
