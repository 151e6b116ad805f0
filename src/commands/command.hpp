#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "analysis/finding.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace cuwhy {

namespace exit_code {
constexpr int no_error = 0;
constexpr int error_found = 1;
constexpr int bad_usage = 2;
constexpr int unanswered = 3;
constexpr int wrapper_failed = 125;  ///< as `env` has it, since all lower codes are the program's
}  // namespace exit_code

constexpr std::string_view tagline = "say why CUDA fails, with the evidence and a fix";
constexpr auto exit_statuses =
    std::to_array<std::pair<int, std::string_view>>({{exit_code::no_error, "no error found"},
                                                     {exit_code::error_found, "an error"},
                                                     {exit_code::bad_usage, "wrong usage or input"},
                                                     {exit_code::unanswered, "could not tell"}});

/// A flag, an option with a value, or without dashes a positional argument.
struct Option {
    std::string names;
    std::string value_name;  ///< also tells the shells what to complete
    std::string help;        ///< without one, the option is not listed
    std::variant<bool*, int*, double*, std::string*, Strings*> target;
    Strings choices{};

    [[nodiscard]] bool is_positional() const { return !names.starts_with('-'); }
    [[nodiscard]] bool is_hidden() const { return help.empty(); }
    [[nodiscard]] bool takes_value() const { return !std::holds_alternative<bool*>(target); }
    [[nodiscard]] bool repeats() const { return std::holds_alternative<Strings*>(target); }
};

/// A command as plain data, so that only one file pays for compiling the parser.
struct Command {
    std::string name;
    std::string summary;
    Strings examples;
    std::vector<Option> options;
    std::function<Result<int>()> run;         ///< owns what the options point to
    int failure_code = exit_code::bad_usage;  ///< for wrong usage, and when `run` fails
    /// Receives, unparsed, all from `--` on, and with `is_wrapper` from the first word that is no option.
    Strings* program = nullptr;
    bool is_wrapper = false;
    /// Takes the place of `failure_code` where the arguments name a consumer with its own way to hear of a failure.
    std::function<std::optional<int>(const Strings& arguments, std::string_view message)> on_failure{};
};

/// One line on standard error.
void complain(std::string_view message);

Command check_command();
Command explain_command();
Command run_command();
Command hang_command();
Command fix_command();
Command who_command();
Command reap_command();
Command hook_command();
Command snapshot_command();
Command compare_command();
Command causes_command();
Command generate_command();

/// The first is the default.
std::vector<Command> all_commands();

}  // namespace cuwhy
