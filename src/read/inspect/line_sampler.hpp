#pragma once

#include "facts/event.hpp"
#include "read/inspect/watched_process.hpp"

namespace cuwhy::live {

/// Tells the user's line that a process's main Python thread is at. It reads a few pages, and never stops the process.
class LineSampler {
public:
    std::optional<Location> line_of(int pid);

private:
    Instruments instruments_;
    std::map<int, std::optional<PythonStacks>> interpreters_;
    std::map<std::string, std::string> code_;  ///< by position
};

}  // namespace cuwhy::live
