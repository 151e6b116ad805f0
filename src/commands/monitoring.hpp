#pragma once

#include "commands/shared.hpp"
#include "report/monitors.hpp"

/// The ways in which `check` adapts to a program that runs it.
namespace cuwhy {

double default_timeout(const OutputOptions& output);
/// Nothing unless the format is one with exit codes of its own.
std::optional<MonitorReport> monitor_report(const OutputOptions& output, const Diagnosis& diagnosis,
                                            std::string_view headline);
/// Looks for the format in the bare arguments, since they may not parse.
std::optional<int> tell_monitor_of_failure(const Strings& arguments, std::string_view message);
/// A failure is only complained of: the report and the exit status still matter more.
void write_termination_log(const std::string& path, const Diagnosis& diagnosis);

}  // namespace cuwhy
