#include "elf/loader_cache.hpp"

#include "fuzz.hpp"

void cuwhy::fuzz::feed(std::string_view bytes) {
    const auto entries = elf::parse_loader_cache(bytes);
    if (!entries) return;
    for (const auto& entry : *entries) require(entry.path.size() < bytes.size(), "a path lies within the file");
}
