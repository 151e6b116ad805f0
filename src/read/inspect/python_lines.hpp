#pragma once

#include <cstdint>
#include <string_view>

namespace cuwhy::live {

/// How many lines after its code object's first the instruction at this byte is, by the line table of Python 3.`minor`.
std::int64_t python_line_offset(int minor, std::string_view table, int instruction);

}  // namespace cuwhy::live
