#pragma once

#include "tracer/output_ring.hpp"
#include "tracer/record.hpp"

/// This process's link to the cuwhy that runs it.
namespace cuwhy::tracer {

/// Null where the library was loaded outside a run, or after it: every call then passes straight through.
Session* session();
/// `CUWHY_TRACE=folder`.
const char* folder_assignment();
/// A new record that only this process has mapped, or null.
Record* open_record();
/// A new file in the run's folder, mapped and filled with zeros. Null if there is no room for it.
void* open_shared_file(std::string_view prefix, std::size_t bytes);

/// Null unless cuwhy reads the output.
OutputRing* output_ring();

}  // namespace cuwhy::tracer
