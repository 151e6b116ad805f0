#pragma once

#include "analysis/hardware/hardware.hpp"
#include "nvidia/xids.hpp"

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

/// For each card, one finding from the worst of what `rule`, which may be null, the Xids of `cause` and
/// an active test show.
Findings judge_cards(const Hardware& hardware, Id cause, CardRule rule);

/// What the card's Xids show of `cause`, the latest first.
Faults xid_faults(const Hardware& hardware, const Card& card, Id cause);
/// The card's Xids that have no known meaning, unless they are old and the card has been sound since.
std::vector<int> unknown_xids(const Hardware& hardware, const Card& card);
/// The judgement of the Xids in a log, which tells nothing of the card's state since.
Findings logged_xids(const Log& log, const HealthPolicy& policy);
/// For a logged Xid that names no cause, the symptom that it is.
std::optional<Sign> symptom_of_xid(const Event& line);

constexpr const char* contained_error_advice =
    "only the program that met the error was stopped; reset the GPU when it is next idle";
std::optional<Action> action_of(nvidia::XidRemedy remedy);
/// What the fault's action takes, in that place.
Steps steps_for(const Fault& fault, const Card& card, const Place& place);

constexpr const char* slowdown_advice =
    "results are right, only late; first check the fans, the airflow and the power supplies";
/// What these clock event reasons say is slowing a GPU down.
std::string_view describe_slowdowns(std::uint64_t reasons);

Evidence nvml_evidence(const std::string& text);
Evidence nvml_error_evidence(int code);

}  // namespace cuwhy
