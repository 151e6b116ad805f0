#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace cuwhy::elf {

struct CacheEntry {
    std::string name;
    std::string path;
};

/// The entries of an ld.so.cache for this architecture, in the loader's order of preference.
Result<std::vector<CacheEntry>> parse_loader_cache(std::string_view bytes);

}  // namespace cuwhy::elf
