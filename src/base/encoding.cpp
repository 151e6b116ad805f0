#include "base/encoding.hpp"

namespace cuwhy {

// By hand, since iconv needs modules that bare containers lack.
void append_utf8(std::string& text, std::uint32_t code) {
    if (code < 0x80) {
        text += static_cast<char>(code);
        return;
    }
    unsigned trailing = 1U + (code >= 0x800 ? 1U : 0U) + (code >= 0x10000 ? 1U : 0U);
    text += static_cast<char>((0xff80U >> trailing) | (code >> (6 * trailing)));
    while (trailing-- > 0) text += static_cast<char>(0x80U | ((code >> (6 * trailing)) & 0x3fU));
}

std::string as_utf8(std::string_view bytes) {
    if (bytes.starts_with("\xef\xbb\xbf")) return std::string(bytes.substr(3));
    const bool big_endian = bytes.starts_with("\xfe\xff");
    if (!big_endian && !bytes.starts_with("\xff\xfe")) return std::string(bytes);

    const auto unit_at = [&](std::size_t at) -> std::uint32_t {
        const std::uint32_t first = static_cast<unsigned char>(bytes[at]);
        const std::uint32_t second = static_cast<unsigned char>(bytes[at + 1]);
        return big_endian ? (first << 8U) | second : (second << 8U) | first;
    };
    std::string text;
    for (std::size_t at = 2; at + 1 < bytes.size(); at += 2) {
        std::uint32_t code = unit_at(at);
        if ((code & 0xfc00U) == 0xd800 && at + 3 < bytes.size() && (unit_at(at + 2) & 0xfc00U) == 0xdc00) {
            at += 2;
            code = 0x10000 + ((code & 0x3ffU) << 10U) + (unit_at(at) & 0x3ffU);
        }
        append_utf8(text, (code & 0xfff800U) == 0xd800 ? 0xfffd : code);
    }
    return text;
}

}  // namespace cuwhy
