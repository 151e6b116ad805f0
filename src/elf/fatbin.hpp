#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace cuwhy::elf {

struct FatbinEntry {
    bool is_ptx = false;
    int arch = 0;
    std::string_view suffix;
    int ptx_version = 0;
    std::uint64_t bytes = 0;  ///< before compression
    bool has_kernels = true;  ///< the linker adds a unit without any, for its own default GPU
};

/// The ways in which one translation unit was compiled.
using FatbinUnit = std::vector<FatbinEntry>;

/// Reads the headers in a `.nv_fatbin` section, and decompresses nothing.
Result<std::vector<FatbinUnit>> read_fatbins(std::string_view section);

}  // namespace cuwhy::elf
