#pragma once

#include <cstdint>
#include <string>

#include "base/text.hpp"
#include "facts/names.hpp"

namespace cuwhy {

struct ReapPolicy {
    double grace_seconds = 5;
    Strings protected_commands;
    Strings protected_users;
};

enum class ReapMode : std::uint8_t { never, job, gpu };

/// As it stands by default, the hooks only watch.
struct SlurmPolicy {
    ReapMode reap = ReapMode::never;
    CauseIds drain_causes;
    bool resume = false;
    double test_every_hours = 0;  ///< 0 is never
    double test_seconds = 10;
    std::string commands_folder = "/usr/bin";
    double command_timeout_seconds = 5;
};

}  // namespace cuwhy
