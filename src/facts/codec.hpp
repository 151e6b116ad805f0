#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>

#include "facts/machine.hpp"

/// Facts as JSON: snapshots, and the messages that probes send.
namespace cuwhy {

struct Inspection;
struct Ranks;

constexpr int snapshot_format = 1;
constexpr const char* format_key = "cuwhy_snapshot";
constexpr const char* failure_key = "unavailable";
constexpr std::size_t largest_snapshot = 64 * mebibyte;

std::string write_snapshot(Machine machine);
Result<Machine> read_snapshot(std::string_view text);

/// For the list "ranks" in a report.
nlohmann::ordered_json write_ranks(Ranks ranks);
Result<Ranks> read_ranks(const nlohmann::ordered_json& stored);

/// One line.
std::string write_inspection(Inspection inspection);
Result<Inspection> read_inspection(std::string_view line);

/// One line. Defined for each report type in probes.hpp.
template <typename Report>
std::string write_message(Probed<Report> probed);
template <typename Report>
Result<Probed<Report>> read_message(std::string_view line);

}  // namespace cuwhy
