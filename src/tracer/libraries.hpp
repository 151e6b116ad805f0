#pragma once

namespace cuwhy::tracer {

/// Records the CUDA libraries that have been loaded since the last look.
void note_loaded_libraries() noexcept;
/// Records that the program is about to ask dlopen for this file.
void note_wanted_library(const char* name, int flags) noexcept;

}  // namespace cuwhy::tracer
