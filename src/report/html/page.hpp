#pragma once

#include "analysis/finding.hpp"
#include "facts/log_text.hpp"
#include "report/html/markup.hpp"
#include "report/overview.hpp"

/// A report as one file that asks for nothing outside itself.
namespace cuwhy::html {

/// What a command adds to its diagnosis. Only `command` is needed.
struct Page {
    std::string command;
    std::string headline{};  ///< by default, a count of the errors and warnings
    Markup lead{};           ///< before the findings
    Markup sections{};       ///< after them
    Excerpts excerpts{};     ///< from the logs that the findings quote
    bool has_sortable_table = false;
};

std::string render(const Page& page, const Diagnosis& diagnosis);

Markup definitions(const std::vector<Row>& rows);
Markup finding_card(const Finding& finding, const Place& place, const Excerpts& excerpts);
/// Its own groups, or else the first rank that it struck and the others.
std::vector<RankGroup> rank_groups_of(const Finding& finding);
/// The ranks as a grid, with a key that has each group's state and stack.
Markup rank_figure(const std::vector<RankGroup>& groups);

extern const std::string_view style_sheet;
extern const std::string_view sorting_script;

}  // namespace cuwhy::html
