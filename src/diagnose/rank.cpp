#include "diagnose/rank.hpp"

#include <algorithm>

#include "base/ranges.hpp"
#include "diagnose/catalogue.hpp"

namespace cuwhy {
namespace {

std::ptrdiff_t position_of(const Finding& finding) {
    const auto entries = catalogue();
    return std::ranges::find(entries, finding.id, [](const CatalogueEntry& entry) { return entry.cause->id; }) -
           entries.begin();
}

bool explains(const Finding& root, const Finding& other) {
    const auto cause = find_cause(root.id);
    const bool same_subject = root.subject == Subject{} || other.subject == Subject{} || root.subject == other.subject;
    return cause && !other.stands_alone && root.severity <= other.severity && same_subject &&
           holds(words((*cause)->explains), other.id);
}

/// Causes stand in the catalogue before those they explain, so one pass in that order finds every root.
Findings fold(Findings candidates) {
    std::ranges::stable_sort(candidates, {}, position_of);
    Findings roots;
    for (auto& candidate : candidates) {
        if (auto* root = find_first(roots, [&](const Finding& earlier) { return explains(earlier, candidate); })) {
            root->consequences.push_back({candidate.id, candidate.summary});
        } else {
            roots.push_back(std::move(candidate));
        }
    }
    return roots;
}

}  // namespace

Diagnosis rank(Findings candidates, const Policy& policy, bool answered) {
    Diagnosis diagnosis;
    // The policy comes after folding, so that ignoring a cause does not bring its symptoms to the front.
    for (auto& finding : fold(std::move(candidates))) {
        if (holds(policy.ignored, finding.id)) {
            if (!holds(diagnosis.ignored, finding.id)) diagnosis.ignored.push_back(finding.id);
            continue;
        }
        if (const auto chosen = policy.severities.find(finding.id); chosen != policy.severities.end()) {
            finding.severity = chosen->second;
        }
        diagnosis.findings.push_back(std::move(finding));
    }
    std::ranges::stable_sort(diagnosis.findings, {}, &Finding::severity);

    const Severity worst = diagnosis.findings.empty() ? Severity::note : diagnosis.findings.front().severity;
    if (worst == Severity::error) {
        diagnosis.verdict = Verdict::error;
    } else if (!answered) {
        diagnosis.verdict = Verdict::unknown;
    } else if (worst == Severity::warning) {
        diagnosis.verdict = Verdict::warning;
    }
    return diagnosis;
}

}  // namespace cuwhy
