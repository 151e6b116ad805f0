#pragma once

#include "diagnose/hardware/hardware.hpp"

/// Turning what is wrong with a card into findings.
namespace cuwhy {

struct Fault {
    Severity severity = Severity::error;
    Confidence confidence = Confidence::confirmed;
    Action action = Action::reset;
    std::string summary{};
    std::vector<Evidence> evidence{};
    std::string advice{};  ///< what to do beyond the action
    std::optional<int> process{};
};

using Faults = std::vector<Fault>;
using CardRule = Faults (*)(const Hardware&, const Card&);

/// For each card, one finding from the worst of what `rule`, which may be null, and the Xids of `cause` show.
Findings judge_cards(const Hardware& hardware, std::string_view cause, CardRule rule);

/// What the card's Xids show of `cause`, the latest first.
Faults xid_faults(const Hardware& hardware, const Card& card, std::string_view cause);

Evidence nvml_evidence(const std::string& text);
Evidence nvml_error_evidence(int code);

}  // namespace cuwhy
