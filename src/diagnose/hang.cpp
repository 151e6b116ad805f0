#include "diagnose/hang.hpp"

#include "analysis/hang/hang.hpp"
#include "analysis/log/quotes.hpp"
#include "analysis/log/ranks.hpp"
#include "base/ranges.hpp"

namespace cuwhy {
namespace {

const Event* first_trouble(const Log& log) {
    const Event* first = nullptr;
    for (const Sign sign : {Sign::nccl_timeout, Sign::nccl_peer_gone}) {
        const Event* event = log.first(sign);
        if (event == nullptr || event->outcome == Outcome::survived) continue;
        if (first == nullptr || event->when.before(first->when)) first = event;
    }
    return first;
}

/// The timeout keeps its list of possible causes, less those that are ruled out.
void inform_guesses(Findings& guesses, const Hang& hang, Finding finding) {
    Finding& first = guesses.front();
    const bool have_all_come = hang.kind == Hang::Kind::all_arrived;
    if (have_all_come) {
        first.summary = std::move(finding.summary);
        first.evidence.pop_back();
        std::erase_if(guesses, [](const Finding& guess) { return guess.id == Id::nccl_slow_rank; });
        Finding& network = *find_first(guesses, [](const Finding& guess) { return guess.id == Id::rank_failed_first; });
        network.id = Id::nccl_network_unreachable;
        network.summary = "the network between the ranks failed";
        network.stands_alone = false;
        network.fix = {"have NCCL log its connections:", step::set("NCCL_DEBUG", "INFO")};
    }
    append(first.evidence, std::move(finding.evidence));
    first.rank_groups = std::move(finding.rank_groups);
    first.location = std::move(finding.location);
    first.fix = std::move(finding.fix);
    // The guilty rank is not known, and those that complain are not it.
    for (auto& guess : guesses) guess.spread.ranks.clear();
    first.stands_alone = false;
}

}  // namespace

void add_hang(const Log& log, Candidates& symptoms) {
    // Any error of any rank can be why that rank never came.
    static const Symptom absence{{}, "", Confidence::likely, {{Id::rank_stalled}}, Follows::another_rank};
    const auto hang = first_rank_to_die(log) == nullptr ? find_hang(log.ranks) : std::nullopt;
    if (!hang) return;
    const Event* trouble = first_trouble(log);
    // A job that finished did not hang, whatever was recorded on the way.
    if (trouble == nullptr && log.ending.kind == JobEnding::Kind::finished && hang->kind != Hang::Kind::disagreement)
        return;
    Finding finding = finding_of(log.ranks, *hang);
    if (finding.confidence == Confidence::possible && trouble != nullptr) {
        Candidate* timeout =
            find_first(symptoms, [](const Candidate& one) { return holds(one.symptom->signs, Sign::nccl_timeout); });
        const bool says_more = std::ranges::any_of(
            log.ranks.ranks, [](const auto& one) { return one.second.wait && one.second.wait->group; });
        if (timeout != nullptr && timeout->suspects.size() > 1 && says_more)
            inform_guesses(timeout->suspects, *hang, std::move(finding));
        return;
    }
    if (trouble != nullptr) {
        finding.evidence.push_back(quote(log, *trouble));
        finding.when = trouble->when;
        finding.outcome = trouble->outcome;
    }
    Candidate candidate(std::move(finding));
    if (hang->kind != Hang::Kind::disagreement) candidate.symptom = &absence;
    symptoms.insert(symptoms.begin(), std::move(candidate));
}

}  // namespace cuwhy
