#include "diagnose/rank.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "base/ranges.hpp"
#include "diagnose/catalogue.hpp"

namespace cuwhy {
namespace {

std::ptrdiff_t position_of(const Finding& finding) {
    const auto entries = catalogue();
    return std::ranges::find(entries, finding.id, [](const CatalogueEntry& entry) { return entry.cause->id; }) -
           entries.begin();
}

/// For a root whose cause lists the other's.
bool explains(const Finding& root, const Finding& other) {
    const bool same_subject =
        root.subject.gpu.empty() || other.subject.gpu.empty() || root.subject.gpu == other.subject.gpu;
    // One of a log's several possibilities accounts for nothing.
    if (root.origin && root.confidence == Confidence::possible) return false;
    return !other.stands_alone && root.severity <= other.severity && same_subject;
}

/// Causes stand in the catalogue before those they explain, so one pass in that order finds every root.
Findings fold(Findings candidates) {
    std::ranges::stable_sort(candidates, {}, position_of);
    Findings roots;
    // By the id that they list, since a large job's reports bring thousands of findings.
    std::map<std::string_view, std::vector<std::size_t>> listing;
    for (auto& candidate : candidates) {
        // The last root that fits is the nearest to the symptom.
        const auto listed = listing.find(candidate.id);
        const auto earlier = listed == listing.end() ? std::span<std::size_t>() : listed->second;
        const auto root = std::find_if(earlier.rbegin(), earlier.rend(),
                                       [&](std::size_t at) { return explains(roots[at], candidate); });
        if (root != earlier.rend()) {
            roots[*root].consequences.push_back({candidate.id, candidate.summary});
            append(roots[*root].consequences, std::move(candidate.consequences));
            continue;
        }
        if (const auto cause = find_cause(candidate.id)) {
            for (const auto id : words((*cause)->explains)) listing[id].push_back(roots.size());
        }
        roots.push_back(std::move(candidate));
    }
    return roots;
}

}  // namespace

Verdict verdict_of(const Findings& findings, bool answered) {
    const auto worst = std::ranges::min_element(findings, {}, &Finding::severity);
    const Severity severity = worst == findings.end() ? Severity::note : worst->severity;
    if (severity == Severity::error) return Verdict::error;
    if (!answered) return Verdict::unknown;
    return severity == Severity::warning ? Verdict::warning : Verdict::ok;
}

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
    diagnosis.verdict = verdict_of(diagnosis.findings, answered);
    return diagnosis;
}

}  // namespace cuwhy
