#pragma once

#include "diagnose/compare/pair.hpp"
#include "report/overview.hpp"

/// What the active test adds to a machine's reports. Each takes a machine that has a test.
namespace cuwhy {

/// What was measured of one GPU, to stand under its own row.
std::vector<Row> measured_rows(const Machine& machine, int ordinal);
/// The pairs and the all-reduce.
std::vector<Row> link_rows(const Machine& machine);
/// For a verdict other than an error.
std::string test_headline(const Machine& machine, const Diagnosis& diagnosis);

std::string test_json(const Machine& machine, const Diagnosis& diagnosis);
/// What a comparison needs of that report, which is called `name`.
Result<Examined> read_test_json(std::string_view text, const std::string& name);

}  // namespace cuwhy
