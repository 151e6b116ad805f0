#include "read/inspect/python_lines.hpp"

namespace cuwhy::live {
namespace {

/// Pairs of steps in bytes and in lines. Until 3.9 a line starts after its bytes, and in 3.10 it covers them.
std::int64_t by_pairs(std::string_view table, int instruction, bool line_covers_bytes) {
    constexpr signed char no_line = -128;
    std::int64_t line = 0;
    std::int64_t end = 0;
    for (std::size_t at = 0; at + 1 < table.size(); at += 2) {
        end += static_cast<unsigned char>(table[at]);
        if (!line_covers_bytes && end > instruction) break;
        const auto step = static_cast<signed char>(table[at + 1]);
        if (!line_covers_bytes || step != no_line) line += step;
        if (end > instruction) break;
    }
    return line;
}

/// Six bits to a byte, the lowest first, with the sign in the lowest of all.
std::int64_t signed_varint(std::string_view bytes) {
    std::uint64_t value = 0;
    for (unsigned at = 0; at < bytes.size() && at < 6; ++at) {
        const auto byte = static_cast<unsigned char>(bytes[at]);
        value |= std::uint64_t{byte & 0x3FU} << (6 * at);
        if ((byte & 0x40U) == 0) break;
    }
    const auto size = static_cast<std::int64_t>(value >> 1U);
    return (value & 1U) != 0 ? -size : size;
}

/// From 3.11: only an entry's first byte has the top bit, then four bits of its kind and three of its length.
std::int64_t by_locations(std::string_view table, int instruction) {
    std::int64_t line = 0;
    std::int64_t end = 0;
    for (std::size_t at = 0; at < table.size() && end <= instruction; ++at) {
        const auto byte = static_cast<unsigned char>(table[at]);
        if ((byte & 0x80U) == 0) continue;
        const unsigned kind = (byte >> 3U) & 0xFU;
        if (kind == 11 || kind == 12) line += kind - 10;
        if (kind == 13 || kind == 14) line += signed_varint(table.substr(at + 1));
        end += std::int64_t{2} * ((byte & 7U) + 1);
    }
    return line;
}

}  // namespace

std::int64_t python_line_offset(int minor, std::string_view table, int instruction) {
    return minor < 11 ? by_pairs(table, instruction, minor == 10) : by_locations(table, instruction);
}

}  // namespace cuwhy::live
