#include "fuzz.hpp"
#include "read/trace/core_dump_reader.hpp"

void cuwhy::fuzz::feed(std::string_view bytes) {
    const auto dump = read_core_dump(bytes);
    require(!dump || !dump->line || !dump->symbol.empty(), "a line belongs to a kernel");
}
