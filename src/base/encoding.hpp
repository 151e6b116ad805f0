#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cuwhy {

void append_utf8(std::string& text, std::uint32_t code);
/// Drops a byte-order mark, and converts the UTF-16 that one announces, as PowerShell's `>` writes it.
std::string as_utf8(std::string_view bytes);

}  // namespace cuwhy
