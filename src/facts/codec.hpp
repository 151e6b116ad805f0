#pragma once

#include <string>
#include <string_view>

#include "facts/machine.hpp"

/// Facts as JSON: snapshots, and the messages that probes send.
namespace cuwhy {

constexpr int snapshot_format = 1;
constexpr const char* format_key = "cuwhy_snapshot";
constexpr const char* failure_key = "unavailable";
constexpr std::size_t largest_snapshot = 64 * mebibyte;

std::string write_snapshot(Machine machine);
Result<Machine> read_snapshot(std::string_view text);

/// One line. Defined for each report type in probes.hpp.
template <typename Report>
std::string write_message(Probed<Report> probed);
template <typename Report>
Result<Probed<Report>> read_message(std::string_view line);

}  // namespace cuwhy
