#include "report/hang.hpp"

#include <algorithm>

#include "analysis/hang/live.hpp"
#include "base/format.hpp"
#include "report/text.hpp"

namespace cuwhy {
namespace {

std::string pace_headline(const Diagnosis& diagnosis, const Style& style) {
    if (diagnosis.ranks.empty()) return style.paint(Ink::yellow, "There is no job to look at.") + "\n";
    if (diagnosis.verdict == Verdict::unknown)
        return style.paint(Ink::yellow, "It is not clear whether this is a hang.") + "\n";
    if (!diagnosis.ignored.empty())
        return formatted("No hang shows, ignoring {}.\n", join(names_of(diagnosis.ignored), ", "));
    const auto is_over = [](const Ranks& job) {
        return std::ranges::all_of(job.ranks, [](const auto& one) { return one.second.is_gone || !one.second.stack; });
    };
    if (std::ranges::all_of(diagnosis.ranks, is_over)) return "The job ended while it was watched.\n";
    const std::string subject =
        diagnosis.ranks.size() == 1 ? "The job is" : formatted("All {} jobs are", diagnosis.ranks.size());
    return style.paint(Ink::green, subject + " making progress.") + "\n";
}

}  // namespace

std::string hang_text(const Diagnosis& diagnosis, const std::vector<Row>& machine, const Style& style) {
    Strings paragraphs = diagnosis_paragraphs(diagnosis, style);
    Strings tables;
    for (const auto& job : diagnosis.ranks) {
        // A finding has the table already.
        if (!style.verbose && judge_job(job).pace != Pace::moving) continue;
        const std::string title = diagnosis.ranks.size() > 1 ? printable(trim("Job " + job.job)) + ":\n" : "";
        tables.push_back(title + evidence_lines(watched_ranks_table(job, {}, style.verbose), style));
    }
    if (diagnosis.verdict == Verdict::error) {
        paragraphs.insert(paragraphs.end(), tables.begin(), tables.end());
    } else {
        paragraphs.insert(paragraphs.begin(), pace_headline(diagnosis, style) + join(tables, ""));
    }
    if (!machine.empty()) paragraphs.push_back(rows_text(machine, style));
    return join(paragraphs, "\n");
}

}  // namespace cuwhy
