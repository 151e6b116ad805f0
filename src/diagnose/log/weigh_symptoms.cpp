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
constexpr Symptom unknown_error{"", "", Confidence::confirmed, unexplained, "*"};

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
    if (const Mention* interrupt = hang_after_nccl_init(log)) {
        const Symptom* symptom = symptom_of("hung-after-nccl-init");
        found.push_back({symptom, interrupt, std::string(symptom->summary), nullptr});
    }
    std::ranges::stable_sort(found, {}, [](const Sighting& one) {
        return std::tuple(one.turn(), one.mention->origin.file, one.mention->origin.line);
    });
    return found;
}

bool has_sign(const Log& log, std::string_view sign) {
    if (sign == "new-enough") return driver_is_new_enough(log);
    const auto lacks_libcuda = [](const Mention& banner) { return banner.value(1) == "N/A"; };
    return sign == "no-libcuda-in-smi" ? std::ranges::any_of(log.all("smi-banner"), lacks_libcuda)
                                       : log.first(sign) != nullptr;
}

/// With `whatever_the_log`, conditions are passed over.
Strings causes_of(const Log& log, const Symptom& symptom, bool whatever_the_log) {
    Strings ids;
    for (const auto entry : words(symptom.causes)) {
        const auto mark = std::min(entry.find_first_of("@!"), entry.size());
        const bool applies =
            whatever_the_log || mark == entry.size() || has_sign(log, entry.substr(mark + 1)) == (entry[mark] == '@');
        if (applies && !holds(ids, entry.substr(0, mark))) ids.emplace_back(entry.substr(0, mark));
    }
    return ids;
}

Finding* root_of(const Log& log, const Sighting& sighting, Findings& findings) {
    const Symptom& symptom = *sighting.symptom;
    const Strings own = causes_of(log, symptom, true);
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
    if (sighting.all != nullptr && !sighting.all->ranks.empty()) where += ", " + describe_ranks(sighting.all->ranks);
    if (sighting.all != nullptr && sighting.all->count > 1) where += formatted(", {} times", sighting.all->count);
    root.consequences.push_back({std::string(unexplained), formatted("{} ({})", sighting.summary, where)});
}

/// Those of `ids` that a check of the machine cannot see, and so has not ruled out.
Strings not_ruled_out(const Strings& ids) {
    Strings left = ids;
    std::erase_if(
        left, [](const std::string& id) { return id != unexplained && find_cause(id).value()->on_machine != nullptr; });
    return left;
}

void add_causes(const Log& log, const Sighting& sighting, bool machine_checked, Findings& findings) {
    const Symptom& symptom = *sighting.symptom;
    const bool is_open = symptom.confidence == Confidence::possible;
    Strings ids = causes_of(log, symptom, false);
    const Strings left = machine_checked && is_open ? not_ruled_out(ids) : ids;
    if (!left.empty()) ids = left;
    ids.resize(std::min<std::size_t>(ids.size(), is_open ? 3 : 1));
    for (const auto& id : ids) {
        Finding finding = finding_at(log, *sighting.mention, symptom.confidence, sighting.summary);
        finding.id = id;
        if (is_open) {
            finding.summary = formatted("{}. One cause: {}", sighting.summary, find_cause(id).value()->title);
            finding.stands_alone = true;
            finding.rarity = static_cast<std::size_t>(&id - ids.data());
            if (left.empty())
                finding.evidence.push_back(
                    {Source::probe, "this machine does not show it now: the log may be from another place or time"});
            if (id == ids.front())
                finding.fix = {"to tell which it is, run this where the program failed:",
                               "  " + std::string(symptom.test)};
        }
        if (sighting.all != nullptr && id == ids.front()) add_repeats(finding, *sighting.all);
        findings.push_back(std::move(finding));
    }
}

}  // namespace

void weigh_symptoms(const Log& log, bool machine_checked, Findings& findings) {
    for (const auto& sighting : sightings(log)) {
        Finding* root = root_of(log, sighting, findings);
        if (root == nullptr && sighting.turn() == 3) {
            if (auto death = first_rank_to_die(log)) root = &findings.emplace_back(std::move(*death));
        }
        if (root != nullptr) {
            fold_under(*root, log, sighting);
        } else {
            add_causes(log, sighting, machine_checked, findings);
        }
    }
}

}  // namespace cuwhy
