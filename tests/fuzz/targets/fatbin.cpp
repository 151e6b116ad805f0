#include "elf/fatbin.hpp"

#include "fuzz.hpp"

void cuwhy::fuzz::feed(std::string_view bytes) {
    const auto units = elf::read_fatbins(bytes);
    if (!units) return;
    std::size_t entries = 0;
    for (const auto& unit : *units) entries += unit.size();
    require(entries <= bytes.size() / 16, "each entry has a header of its own");
}
