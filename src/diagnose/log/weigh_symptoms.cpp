#include "diagnose/log/weigh_symptoms.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "diagnose/catalogue.hpp"
#include "diagnose/log/quotes.hpp"
#include "diagnose/log/ranks.hpp"
#include "diagnose/log/symptoms.hpp"
#include "nvidia/errors.hpp"

namespace cuwhy {
namespace {

constexpr std::string_view unexplained = "cuda-error-unexplained";
constexpr Symptom unknown_error{"", "", Confidence::likely, unexplained, "*"};

struct Sighting {
    const Symptom* symptom;
    const Mention* mention;
    std::string summary;
    const Mentions* all;

    [[nodiscard]] bool is_unexplained() const { return symptom->causes == unexplained; }
    /// Errors that name their cause are weighed first, then those that can be anyone's consequence.
    [[nodiscard]] int turn() const {
        if (!symptom->follows_anything()) return symptom->confidence == Confidence::possible ? 1 : 0;
        const bool is_nccls = symptom->signs.starts_with("nccl-") || symptom->signs == "killed";
        return is_nccls ? 3 : 2 + (is_unexplained() ? 2 : 0);
    }
};

std::string describe_code(int code) {
    const auto errors = nvidia::runtime_errors();
    const auto known = std::ranges::find(errors, code, &nvidia::RuntimeError::code);
    if (known == errors.end()) return "CUDA returned error " + nvidia::describe_cuda_error(code);
    return formatted("CUDA returned error {} ({}): {}{}", code, known->name, known->message,
                     std::string_view(code == 4 ? "; before CUDA 10.1, 4 meant that a kernel had faulted" : ""));
}

std::vector<Sighting> sightings(const Log& log) {
    std::vector<Sighting> found;
    const auto table = symptoms();
    const auto symptom_of = [&](std::string_view sign) {
        return find_first(table, [&](const Symptom& one) { return holds(words(one.signs), sign); });
    };
    for (const auto& [sign, mentions] : log.signs) {
        if (const Symptom* symptom = symptom_of(sign)) {
            found.push_back({symptom, mentions.kept.data(), std::string(symptom->summary), &mentions});
        } else if (sign.starts_with("cuda-")) {
            found.push_back({&unknown_error, mentions.kept.data(),
                             describe_code(parse_number(sign.substr(5)).value_or(0)), &mentions});
        }
    }
    std::ranges::stable_sort(found, {}, [](const Sighting& one) {
        return std::tuple(one.turn(), one.mention->origin.file, one.mention->origin.line);
    });
    return found;
}

/// A cause that a symptom may have here, and the line that puts it ahead of the rest, if any.
struct Suspect {
    std::string id;
    const Mention* hint = nullptr;
};

std::string_view id_in(std::string_view entry) {
    return entry.substr(0, entry.find_first_of("@!"));
}

std::vector<Suspect> suspects(const Log& log, const Symptom& symptom) {
    std::vector<Suspect> found;
    for (const auto entry : words(symptom.causes)) {
        Suspect suspect{std::string(id_in(entry))};
        bool applies = std::ranges::find(found, suspect.id, &Suspect::id) == found.end();
        for (auto rest = entry.substr(suspect.id.size()); applies && !rest.empty();) {
            const auto sign = id_in(rest.substr(1));
            applies = (log.first(sign) != nullptr) == (rest.front() == '@');
            if (suspect.hint == nullptr) suspect.hint = log.first(sign);
            rest.remove_prefix(sign.size() + 1);
        }
        if (applies) found.push_back(std::move(suspect));
    }
    return found;
}

Finding* root_of(const Sighting& sighting, Findings& findings) {
    const Symptom& symptom = *sighting.symptom;
    auto own = words(symptom.causes);
    std::ranges::transform(own, own.begin(), id_in);
    const auto fits = [&](const Finding& finding) {
        if (finding.severity == Severity::note || finding.id == unexplained) return false;
        return holds(own, finding.id) || holds(words(symptom.explained_by), finding.id);
    };
    if (auto* root = find_first(findings, fits)) return root;
    // A second list of possibilities would only blur the first.
    const bool has_possibles = std::ranges::any_of(
        findings, [](const Finding& finding) { return finding.confidence == Confidence::possible; });
    if (!symptom.follows_anything() && (symptom.confidence != Confidence::possible || !has_possibles)) return nullptr;
    Finding* earliest = nullptr;
    for (auto& finding : findings) {
        if (finding.severity != Severity::error) continue;
        if (earliest == nullptr || finding.origin.value_or(Origin{}).before(earliest->origin.value_or(Origin{})))
            earliest = &finding;
    }
    return earliest;
}

void fold_under(Finding& root, const Log& log, const Sighting& sighting) {
    const Symptom& symptom = *sighting.symptom;
    // These only say, more vaguely, what another pattern has read from the same message.
    if (holds(words("unlisted-error nvml-failure hook-failure"), symptom.signs)) return;
    // The program did fail, so what the log had only warned of has bitten.
    root.severity = Severity::error;
    if (symptom.confidence != Confidence::possible && symptom.causes == root.id) {
        add_quote(root, log, sighting.mention);
        root.confidence = std::min(root.confidence, symptom.confidence);
        if (root.origin && sighting.mention->origin.before(*root.origin)) root.origin = sighting.mention->origin;
        return;
    }
    const Evidence place = quote(log, *sighting.mention);
    if (std::ranges::any_of(
            root.evidence, [&](const Evidence& known) { return known.line == place.line && known.file == place.file; }))
        return;
    std::string where = place.position();
    if (!sighting.all->ranks.empty()) where += ", " + describe_ranks(sighting.all->ranks);
    if (sighting.all->count > 1) where += formatted(", {} times", sighting.all->count);
    root.consequences.push_back({std::string(unexplained), formatted("{} ({})", sighting.summary, where)});
}

/// Whether a check of the machine would have found this cause.
bool is_checkable(const Suspect& suspect) {
    return suspect.id != unexplained && find_cause(suspect.id).value()->on_machine != nullptr;
}

std::string as_summary(std::string_view title) {
    std::string summary(title);
    const std::string first = lowercase(title.substr(0, title.find(' ')));
    if (holds(words("a an the one there something direct"), first)) summary.front() = first.front();
    return summary;
}

void add_possibilities(const Log& log, const Sighting& sighting, bool machine_checked, Findings& findings) {
    auto list = suspects(log, *sighting.symptom);
    const bool ruled_out = machine_checked && std::ranges::all_of(list, is_checkable);
    if (machine_checked && !ruled_out) std::erase_if(list, is_checkable);
    list.resize(std::min<std::size_t>(list.size(), 3));
    for (std::size_t at = 0; at < list.size(); ++at) {
        const bool is_settled = list.size() == 1 && list[at].hint != nullptr && !ruled_out;
        Finding finding = finding_at(log, *sighting.mention, is_settled ? Confidence::likely : Confidence::possible,
                                     as_summary(find_cause(list[at].id).value()->title));
        finding.id = list[at].id;
        finding.stands_alone = true;
        finding.rarity = at;
        if (at == 0) add_repeats(finding, *sighting.all);
        add_quote(finding, log, list[at].hint);
        if (at == 0) {
            const std::string others =
                list.size() > 1 ? formatted("; {} causes fit, the likeliest first", list.size()) : "";
            finding.evidence.push_back({Source::log, sighting.summary + others});
            if (ruled_out)
                finding.evidence.push_back(
                    {Source::probe, "this machine does not show it now: the log may be from another place or time"});
            if (!is_settled && !ruled_out)
                finding.fix = {formatted("to {}, anyone can run this where the program failed:",
                                         std::string_view(list.size() > 1 ? "tell them apart" : "make sure")),
                               "  " + std::string(sighting.symptom->test)};
        }
        findings.push_back(std::move(finding));
    }
}

void add_cause(const Log& log, const Sighting& sighting, Findings& findings) {
    Finding finding = finding_at(log, *sighting.mention, sighting.symptom->confidence, sighting.summary);
    finding.id = suspects(log, *sighting.symptom).front().id;
    add_repeats(finding, *sighting.all);
    findings.push_back(std::move(finding));
}

}  // namespace

void weigh_symptoms(const Log& log, bool machine_checked, Findings& findings) {
    for (const auto& sighting : sightings(log)) {
        Finding* root = root_of(sighting, findings);
        if (root == nullptr && sighting.turn() == 3) {
            if (auto death = first_rank_to_die(log)) root = &findings.emplace_back(std::move(*death));
        }
        if (root != nullptr) {
            fold_under(*root, log, sighting);
        } else if (sighting.symptom->confidence == Confidence::possible) {
            add_possibilities(log, sighting, machine_checked, findings);
        } else if (!suspects(log, *sighting.symptom).empty()) {
            add_cause(log, sighting, findings);
        }
    }
}

}  // namespace cuwhy
