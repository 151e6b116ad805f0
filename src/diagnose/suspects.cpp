#include "diagnose/suspects.hpp"

#include "analysis/log/quotes.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "diagnose/catalogue.hpp"
#include "diagnose/hang.hpp"
#include "nvidia/errors.hpp"

namespace cuwhy {
namespace {

std::string describe_code(int code) {
    const auto errors = nvidia::runtime_errors();
    const auto known = std::ranges::find(errors, code, &nvidia::RuntimeError::code);
    if (known == errors.end()) return "CUDA returned error " + nvidia::describe_cuda_error(code);
    return formatted("CUDA returned error {} ({}): {}{}", code, known->name, known->message,
                     std::string_view(code == 4 ? "; before CUDA 10.1, 4 meant that a kernel had faulted" : ""));
}

std::vector<const Suspect*> suspects_in(const Log& log, const Symptom& symptom) {
    const auto is_shown = [&](Sign sign) { return log.has(sign); };
    std::vector<const Suspect*> found;
    for (const auto& suspect : symptom.suspects) {
        if (std::ranges::count(found, suspect.id, &Suspect::id) == 0 && std::ranges::all_of(suspect.with, is_shown) &&
            std::ranges::none_of(suspect.without, is_shown))
            found.push_back(&suspect);
    }
    return found;
}

/// Whether a check of the machine would have found this cause.
bool is_checkable(const Suspect* suspect) {
    return suspect->id != Id::cuda_error_unexplained && entry_of(suspect->id)->cause->on_machine != nullptr;
}

std::string as_summary(std::string_view title) {
    std::string summary(title);
    const std::string first = lowercase(title.substr(0, title.find(' ')));
    if (holds(words("a an the one there something direct"), first)) summary.front() = first.front();
    return summary;
}

/// Empty if it has been run. A scheduler remembers why it killed a job, and its nodes may be out of the user's reach.
std::string test_for(const Log& log, const Symptom& symptom) {
    if (holds(symptom.signs, Sign::killed)) {
        if (log.has(Sign::slurm)) return "sacct -j JOB -o JobID,State,MaxRSS,ReqMem";
        if (log.has(Sign::kubernetes)) return "kubectl describe pod POD | grep OOMKilled";
    }
    return log.is_traced && symptom.test.starts_with("cuwhy run -- ") ? "" : std::string(symptom.test);
}

Findings possibilities(const Log& log, const Symptom& symptom, const Finding& error, bool machine_checked) {
    auto list = suspects_in(log, symptom);
    const bool ruled_out = machine_checked && std::ranges::all_of(list, is_checkable);
    if (machine_checked && !ruled_out) std::erase_if(list, is_checkable);
    list.resize(std::min<std::size_t>(list.size(), 3));
    Findings findings;
    for (const Suspect* suspect : list) {
        const Cause& cause = *entry_of(suspect->id)->cause;
        const Event* hint = suspect->with.empty() ? nullptr : log.first(suspect->with.front());
        const bool is_settled = list.size() == 1 && hint != nullptr && !ruled_out;
        Finding& finding = findings.emplace_back(error);
        finding.id = suspect->id;
        finding.owner = cause.usual_owner;
        finding.confidence = is_settled ? Confidence::likely : Confidence::possible;
        finding.summary = as_summary(cause.title);
        finding.stands_alone = true;
        finding.rarity = findings.size() - 1;
        add_quote(finding, log, hint);
        // Those that complain of another rank are not the ones at fault.
        if (symptom.follows == Follows::another_rank && !holds(symptom.signs, Sign::killed)) {
            finding.subject = {};
            finding.location.reset();
        }
        if (finding.rarity > 0) continue;
        const std::string others =
            list.size() > 1 ? formatted("; {} causes fit, the likeliest first", list.size()) : "";
        finding.evidence.push_back({Source::log, error.summary + others});
        if (ruled_out) {
            finding.evidence.push_back(
                {Source::probe, "this machine does not show it now: the log may be from another place or time"});
        } else if (const std::string test = test_for(log, symptom); !is_settled && !test.empty()) {
            finding.fix = {formatted("to {}, anyone can run this where the program failed:",
                                     std::string_view(list.size() > 1 ? "tell them apart" : "make sure")),
                           step::run(test)};
        }
    }
    return findings;
}

std::string what_happened(const Symptom& symptom, const Event& event) {
    if (event.rule != nullptr && !event.rule->summary.empty()) return event.rule->summary;
    return symptom.summary.empty() ? describe_code(cuda_code_of(event.sign).value_or(0)) : std::string(symptom.summary);
}

Candidate candidate_for(const Log& log, const Symptom& symptom, const Event& event, bool machine_checked) {
    const std::string summary = what_happened(symptom, event);
    Candidate candidate(finding_at(log, event, symptom.confidence, summary));
    Finding& finding = candidate.finding;
    for (const auto& other : log.all(event.sign)) {
        if (&other == &event || (other.outcome == Outcome::survived) != (event.outcome == Outcome::survived)) continue;
        other.rule == event.rule ? finding.spread.add(other.spread) : finding.spread.overlay(other.spread);
    }
    finding.id = symptom.suspects.front().id;
    finding.owner = entry_of(finding.id)->cause->usual_owner;
    candidate.symptom = &symptom;
    if (symptom.confidence == Confidence::possible)
        candidate.suspects = possibilities(log, symptom, finding, machine_checked);

    std::string where = finding.evidence.front().position();
    if (!finding.spread.ranks.empty()) where += ", " + describe_ranks(finding.spread.ranks);
    if (finding.spread.count > std::max<std::size_t>(finding.spread.ranks.size(), 1))
        where += formatted("; {} times", finding.spread.count);
    candidate.as_consequence = formatted("{} ({})", summary, where);
    return candidate;
}

}  // namespace

Candidates symptom_candidates(const Log& log, bool machine_checked) {
    Candidates candidates;
    for (const auto& [sign, events] : log.events) {
        const Symptom* symptom = symptom_of(sign);
        if (symptom != nullptr && !events.empty())
            candidates.push_back(candidate_for(log, *symptom, events.front(), machine_checked));
    }
    add_hang(log, candidates);
    return candidates;
}

}  // namespace cuwhy
