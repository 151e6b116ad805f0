#include "report/html/reports.hpp"

#include "analysis/hang/live.hpp"
#include "report/hang.hpp"
#include "report/html/page.hpp"
#include "report/wording.hpp"

namespace cuwhy {

std::string check_html(const Machine& machine, const Diagnosis& diagnosis) {
    using namespace html;
    const Markup rows = definitions(overview(machine)) + folded("Details", definitions(details(machine)));
    return render({.command = machine.test ? "test" : "check",
                   .headline = headline(machine, diagnosis),
                   .sections = section("The machine", rows)},
                  diagnosis);
}

std::string explain_html(const Diagnosis& diagnosis, Excerpts excerpts) {
    using namespace html;
    const Account account = account_of(diagnosis);
    std::vector<Row> remarks;
    remarks.reserve(account.remarks.size());
    for (const auto& remark : account.remarks) remarks.push_back({remark.label, remark.text});
    const Markup ending = (account.sentence.empty() ? Markup() : element("p", account.sentence)) + definitions(remarks);
    return render({.command = "explain",
                   .headline = acquittal(diagnosis),
                   .sections = section("How the job ended", ending),
                   .excerpts = std::move(excerpts)},
                  diagnosis);
}

std::string hang_html(const Diagnosis& diagnosis, const std::vector<Row>& machine) {
    using namespace html;
    Page page{.command = "hang", .headline = diagnosis.verdict == Verdict::error ? "" : describe_pace(diagnosis)};
    for (const auto& job : diagnosis.ranks) {
        // A finding has the figure already.
        if (!judge_job(job).finding.value_or(Finding{}).rank_groups.empty()) continue;
        page.sections += section(job.job.empty() ? "The ranks" : "The ranks of job " + job.job,
                                 rank_figure(watched_groups(job, {})));
    }
    page.sections += section("The machine", definitions(machine));
    return render(page, diagnosis);
}

std::set<LogPosition> quoted_lines(const Diagnosis& diagnosis) {
    std::set<LogPosition> positions;
    for (const auto& finding : diagnosis.findings) {
        for (const auto& item : finding.evidence) {
            if (item.line != 0) positions.insert({item.file, item.line});
        }
    }
    return positions;
}

}  // namespace cuwhy
