#pragma once

#include <string_view>

#include "diagnose/finding.hpp"
#include "facts/log.hpp"
#include "facts/machine.hpp"

namespace cuwhy {

struct Hardware;

/// One reason for CUDA to fail: its page in the manual, and the rule that finds it.
struct Cause {
    std::string_view id;
    std::string_view title;
    std::string_view symptoms;     ///< what people see
    std::string_view explanation;  ///< what is really going on
    std::string_view remedy;       ///< its first word is no name, as it is also used in lower case
    std::string_view quiet_when;   ///< the near miss that is no fault
    std::string_view explains{};   ///< ids, separated by spaces, of the causes that can follow from this one
    Findings (*on_machine)(const Machine&) = nullptr;
    Findings (*on_programs)(const Machine&) = nullptr;  ///< also for a machine that is only imagined
    Findings (*on_log)(const Log&) = nullptr;           ///< for what takes more than one line to show
    Findings (*on_hardware)(const Hardware&) = nullptr;
    Owner usual_owner = Owner::admin;
};

}  // namespace cuwhy
