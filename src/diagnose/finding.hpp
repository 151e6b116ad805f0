#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "facts/log.hpp"

namespace cuwhy {

enum class Severity : std::uint8_t { error, warning, note };
enum class Confidence : std::uint8_t { confirmed, likely, possible };
enum class Owner : std::uint8_t { user, admin, vendor };
enum class Verdict : std::uint8_t { error, unknown, warning, ok };
/// What a fault of the hardware takes, the mildest first.
enum class Action : std::uint8_t { rerun, reset, reboot, replace };
enum class Source : std::uint8_t { file, environment, probe, kernel_log, trace, log };

std::string_view name_of(Severity severity);
std::string_view name_of(Confidence confidence);
std::string_view name_of(Owner owner);
std::string_view name_of(Verdict verdict);
std::string_view name_of(Action action);
std::string_view name_of(Source source);

struct Evidence {
    Source source;
    std::string text;        ///< a tab in it starts a second column
    std::uint64_t line = 0;  ///< for a quotation from a log
    std::string file{};      ///< where several logs were read

    [[nodiscard]] std::string one_line() const;
    /// "line 12" or "FILE:12"; empty if it is no quotation.
    [[nodiscard]] std::string position() const;
};

/// What a finding is about, where that is less than the whole machine.
struct Subject {
    std::string gpu{};  ///< its UUID, or else its PCI address
    std::string host{};
    std::optional<int> rank{};
    std::optional<int> process{};

    bool operator==(const Subject&) const = default;
};

struct Consequence {
    std::string id;
    std::string summary;
};

struct Finding {
    std::string id{};  ///< filled in from the cause whose rule returned it
    Severity severity = Severity::error;
    Confidence confidence = Confidence::likely;
    Owner owner = Owner::admin;
    std::string summary{};
    std::vector<Evidence> evidence{};
    Strings fix{};         ///< for the owner; a line that starts with two spaces is to be pasted
    Strings workaround{};  ///< for the user, until the owner acts
    Subject subject{};
    std::optional<Action> action{};
    std::vector<Consequence> consequences{};
    bool stands_alone = false;       ///< true whatever else is wrong, so never folded under another cause
    std::optional<Origin> origin{};  ///< where in the logs it begins
    std::optional<double> time{};    ///< when a traced program met it, in seconds since 1970
    std::size_t rarity = 0;          ///< among the possible causes of one symptom, 0 is the most common
};

using Findings = std::vector<Finding>;

struct Unchecked {
    std::string what;
    std::string why;
};

struct Diagnosis {
    Verdict verdict = Verdict::ok;
    Findings findings;
    std::vector<Unchecked> unchecked;
    Strings ignored;  ///< ids that fired and were dropped on request
};

}  // namespace cuwhy
