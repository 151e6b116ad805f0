#include "diagnose/compare/pair.hpp"

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "diagnose/compare/laggards.hpp"
#include "diagnose/link.hpp"

namespace cuwhy {
namespace {

std::optional<std::string> value_in(const Profile& profile, const std::string& name) {
    if (const auto* trait = find_first(profile.traits, [&](const Trait& one) { return one.name == name; }))
        return trait->value;
    if (profile.lists_packages && name.starts_with(package_prefix)) return std::string(not_installed);
    return std::nullopt;
}

/// The problems of `side` that `other` has too, or else those that it has not.
Findings problems(const Examined& side, const Examined& other, bool shared) {
    Findings findings = side.diagnosis.findings;
    std::erase_if(findings, [&](const Finding& finding) {
        const auto is_same = [&](const Finding& one) {
            return one.id == finding.id && one.severity == finding.severity;
        };
        return finding.severity == Severity::note || std::ranges::any_of(other.diagnosis.findings, is_same) != shared;
    });
    for (auto& finding : findings) {
        finding.subject.host = shared ? other.name + "," + side.name : side.name;
        finding.summary = formatted("{}: {}", shared ? "on both" : "only on " + side.name, finding.summary);
    }
    return findings;
}

/// Whether a finding speaks of this trait, which then is more than a suspect.
bool is_cited(const Findings& findings, const std::string& name) {
    const std::string word = name.starts_with(package_prefix) ? name.substr(package_prefix.size()) : name;
    const bool is_ordinary_word = word == name && word.find_first_of("_./") == std::string::npos;
    return !is_ordinary_word &&
           std::ranges::any_of(findings, [&](const Finding& finding) { return contains(finding.summary, word); });
}

/// The GPUs of either side that lag behind those of both, unless their own test has said so.
Findings laggards(const Examined& first, const Examined& second) {
    std::vector<GpuSpeeds> gpus = first.speeds;
    append(gpus, second.speeds);
    Findings findings;
    for (const Lag& lag : worst_lags(gpus)) {
        const Examined& side = lag.gpu < first.speeds.size() ? first : second;
        Finding finding = lag_finding(gpus[lag.gpu], lag);
        const auto is_same = [&](const Finding& own) { return own.id == finding.id && own.subject == finding.subject; };
        if (std::ranges::any_of(side.diagnosis.findings, is_same)) continue;
        finding.subject.host = side.name;
        finding.summary = formatted("only on {}: {}", side.name, finding.summary);
        findings.push_back(std::move(finding));
    }
    return findings;
}

}  // namespace

PairComparison compare_pair(const Examined& first, const Examined& second, const Policy& policy) {
    PairComparison comparison{{first.name, second.name}, {}, {}};
    Findings& findings = comparison.diagnosis.findings;
    findings = problems(second, first, false);
    append(findings, problems(first, second, false));
    append(findings, apply_policy(laggards(first, second), policy));
    std::ranges::stable_sort(findings, {}, &Finding::severity);

    std::vector<Trait> traits = first.profile.traits;
    for (const auto& trait : second.profile.traits) {
        if (std::ranges::count(traits, trait.name, &Trait::name) == 0) traits.push_back(trait);
    }
    for (auto& trait : traits) trait.weight += is_cited(findings, trait.name) ? 100 : 0;
    std::ranges::stable_sort(traits, std::greater{}, &Trait::weight);
    for (const auto& trait : traits) {
        const auto one = value_in(first.profile, trait.name);
        const auto other = value_in(second.profile, trait.name);
        if (one && other && one != other) comparison.differences.push_back({trait.name, {*one, *other}});
    }

    append(findings, problems(second, first, true));
    for (const Examined* side : {&first, &second}) {
        for (const auto& [what, why, source] : side->diagnosis.unchecked)
            comparison.diagnosis.unchecked.push_back({formatted("{} on {}", what, side->name), why});
        if (!side->profile.lists_packages && (first.profile.lists_packages || second.profile.lists_packages))
            comparison.diagnosis.unchecked.push_back({"packages on " + side->name, "no Python environment was active"});
    }
    comparison.diagnosis.verdict = verdict_of(findings, true);
    return comparison;
}

}  // namespace cuwhy
