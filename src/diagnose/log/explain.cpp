#include "diagnose/log/explain.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "diagnose/catalogue.hpp"
#include "diagnose/check.hpp"
#include "diagnose/general_advice.hpp"
#include "diagnose/log/inferences.hpp"
#include "diagnose/log/quotes.hpp"
#include "diagnose/log/ranks.hpp"
#include "diagnose/log/weigh_symptoms.hpp"
#include "diagnose/rank.hpp"

namespace cuwhy {
namespace {

/// From the lines that name this cause by themselves, the weightiest and earliest.
Findings named_directly(const Log& log, const Cause& cause) {
    const auto& mentions = log.all(cause.id);
    if (mentions.empty()) return {};
    const Mention& best = *std::ranges::min_element(mentions, {}, &Mention::weight);
    if (best.weight == Weight::harmless) {
        Findings notes;
        for (const auto& mention : mentions) {
            if (std::ranges::any_of(notes, [&](const Finding& note) { return note.summary == mention.summary; }))
                continue;
            notes.push_back(finding_at(log, mention, Confidence::confirmed, mention.summary));
            notes.back().severity = Severity::note;
        }
        return notes;
    }
    Finding finding = finding_at(
        log, best, best.weight == Weight::suggests ? Confidence::likely : Confidence::confirmed, best.summary);
    if (best.weight == Weight::warns) finding.severity = Severity::warning;
    add_repeats(finding, log.signs.find(cause.id)->second);
    return {finding};
}

Findings shown_by_log(const Log& log) {
    Findings findings;
    for (const auto& [family, cause] : catalogue()) {
        Findings own = cause->on_log != nullptr ? cause->on_log(log) : Findings{};
        if (own.empty()) own = named_directly(log, *cause);
        for (auto& finding : own) finding.id = cause->id;
        append(findings, std::move(own));
    }
    return findings;
}

/// What this machine shows of the causes that the log shows too, or that could lie behind its symptoms.
void merge_machine(Findings& findings, Findings live) {
    for (auto& own : live) {
        own.evidence.insert(own.evidence.begin(), {Source::probe, "found on this machine:"});
        if (auto* same =
                find_first(findings, [&](const Finding& other) { return other.id == own.id && other.origin; })) {
            own.evidence.insert(own.evidence.begin(), same->evidence.begin(), same->evidence.end());
            *same = std::move(own);
        } else {
            findings.push_back(std::move(own));
        }
    }
}

/// Of one severity, what is sure comes before what is only possible, and the earlier before the later.
void order_by_appearance(Findings& findings) {
    const auto timed = [](const Finding& finding) {
        return finding.severity != Severity::error || (finding.origin && finding.origin->time);
    };
    const auto in_another_file = [&](const Finding& finding) {
        return finding.origin && findings.front().origin && finding.origin->file != findings.front().origin->file;
    };
    const bool by_clock = std::ranges::all_of(findings, timed) && std::ranges::any_of(findings, in_another_file);
    std::ranges::stable_sort(findings, {}, [&](const Finding& finding) {
        const Origin origin = finding.origin.value_or(Origin{});
        return std::tuple(finding.severity, finding.confidence == Confidence::possible,
                          by_clock ? origin.time.value_or(0) : 0, origin.file, origin.line, finding.rarity);
    });
}

Diagnosis diagnose(const Log& log, Findings reported, const Machine* here, const Policy& policy) {
    Findings findings = shown_by_log(log);
    std::ranges::for_each(findings, add_general_advice);
    append(findings, std::move(reported));
    if (here != nullptr) {
        Findings live = diagnose_machine(*here, {}).findings;
        std::erase_if(live, [](const Finding& finding) { return finding.severity == Severity::note; });
        merge_machine(findings, std::move(live));
    }
    const std::size_t advised = findings.size();
    weigh_symptoms(log, here != nullptr, findings);
    std::for_each(findings.begin() + static_cast<std::ptrdiff_t>(advised), findings.end(), add_general_advice);

    Diagnosis diagnosis = rank(std::move(findings), policy, true);
    order_by_appearance(diagnosis.findings);
    if (diagnosis.verdict == Verdict::error) diagnosis.unchecked = missing_ranks(log);
    return diagnosis;
}

}  // namespace

Diagnosis diagnose_log(const Log& log, Findings reported, const Machine* here, const Policy& policy) {
    return diagnose(with_inferences(log), std::move(reported), here, policy);
}

}  // namespace cuwhy
