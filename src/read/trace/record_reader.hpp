#pragma once

#include "facts/trace.hpp"
#include "read/trace/stacks.hpp"
#include "tracer/record.hpp"

namespace cuwhy {

/// The program can write anything into its record, so every index in it is checked.
TracedProcess read_record(const tracer::Record& record, const std::string& folder, StackReader& stacks);
void add_totals(TraceTotals& totals, const tracer::Record& record);

}  // namespace cuwhy
