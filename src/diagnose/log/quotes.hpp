#pragma once

#include <set>
#include <string>

#include "diagnose/finding.hpp"
#include "facts/log.hpp"

/// Turning a log's lines into evidence, and questions about a log that several rules ask.
namespace cuwhy {

Evidence quote(const Log& log, const Mention& mention);
/// A finding that begins at this line and quotes it.
Finding finding_at(const Log& log, const Mention& mention, Confidence confidence, std::string summary);
/// Adds the line, unless it is null or quoted already.
void add_quote(Finding& finding, const Log& log, const Mention* mention);
/// Says how often, and on which ranks, if it is more than once.
void add_repeats(Finding& finding, const Mentions& mentions);

/// "rank 3", "ranks 0-2, 5".
std::string describe_ranks(const std::set<int>& ranks);

/// The signs of a program that found no GPU, and of one that found its driver missing or too old.
constexpr std::string_view no_device_signs = "cuda-100 cuda-101 not-available smi-no-devices";
constexpr std::string_view insufficient_driver_signs = "cuda-35 torch-too-old no-driver not-available";

/// Whether the log shows a driver that is new enough for every CUDA runtime that it shows.
bool driver_is_new_enough(const Log& log);
/// The CUDA version in a `runtime` or `versions` line.
std::optional<int> runtime_version(const Mention& mention);

/// The value in a `visible-devices` line, without the quotes that a shell or a dump puts around it.
std::string assigned_value(const Mention& mention);

}  // namespace cuwhy
