#pragma once

#include <cstdint>
#include <vector>

#include "facts/log.hpp"

namespace cuwhy {

/// One GPU in a table of nvidia-smi. It points into the log.
struct SmiGpu {
    int index = 0;
    const Mention* row = nullptr;  ///< the one with its memory
    std::uint64_t used = 0;
    std::uint64_t total = 0;
    bool idle = false;
    bool exclusive = false;
    bool processes_shown = false;  ///< whether the paste includes the list, and the GPU supports it
    std::vector<const Mention*> processes;
    std::uint64_t listed = 0;
    bool graphics = false;
};

/// The last of these lines that comes before `line` in its file; null if none does.
const Mention* last_before(const std::vector<Mention>& mentions, const Mention& line);

/// The GPUs of the log's last table.
std::vector<SmiGpu> smi_gpus(const Log& log);

/// The `name : value` lines of `nvidia-smi -q` that stand under a heading.
std::vector<const Mention*> values_under(const Log& log, std::string_view heading);

}  // namespace cuwhy
