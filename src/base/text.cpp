#include "base/text.hpp"

#include <algorithm>
#include <cctype>

#include "base/format.hpp"

namespace cuwhy {
namespace {

constexpr std::string_view white_space = " \t\r\n\f\v";

/// The length of the harmless character that starts `text`, or 0.
std::size_t harmless_character_length(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text.front());
    if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
    if (lead < 0xc2 || lead > 0xf4) return 0;
    const std::size_t length = 2U + (lead >= 0xe0 ? 1U : 0U) + (lead >= 0xf0 ? 1U : 0U);
    if (text.size() < length) return 0;
    std::uint32_t code = lead & (0xffU >> (length + 1));
    for (const char c : text.substr(1, length - 1)) {
        const auto byte = static_cast<unsigned char>(c);
        if ((byte & 0xc0U) != 0x80) return 0;
        code = (code << 6U) | (byte & 0x3fU);
    }
    const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
    const bool invalid = overlong || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff);
    const bool control = code < 0xa0 || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return invalid || control ? 0 : length;
}

/// In printable ASCII, for any POSIX shell. A substitution drops its last newlines, so those stay as they are.
std::string spelt_for_shell(std::string_view text) {
    const std::size_t end = text.find_last_not_of('\n') + 1;
    std::string word = "\"$(printf '";
    for (std::size_t at = 0; at < end; ++at) {
        const auto byte = static_cast<unsigned char>(text[at]);
        const bool is_plain = std::isalnum(byte) != 0 || contains(at == 0 ? "/._:" : "/._:-", text.substr(at, 1));
        word += is_plain ? std::string(1, text[at]) : formatted("\\{:03o}", static_cast<unsigned>(byte));
    }
    return word + "')\"" + (end < text.size() ? formatted("'{}'", text.substr(end)) : "");
}

}  // namespace

std::string_view trim(std::string_view text) {
    const auto first = text.find_first_not_of(white_space);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(white_space) - first + 1);
}

std::string lowercase(std::string_view text) {
    std::string lower(text);
    for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return lower;
}

bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
        pieces.push_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    pieces.push_back(text);
    return pieces;
}

std::vector<std::string_view> words(std::string_view text) {
    std::vector<std::string_view> found;
    for (text = trim(text); !text.empty(); text = trim(text.substr(found.back().size()))) {
        found.push_back(text.substr(0, text.find_first_of(white_space)));
    }
    return found;
}

std::string join(const Strings& parts, std::string_view separator) {
    std::string joined;
    for (const auto& part : parts) {
        if (&part != parts.data()) joined += separator;
        joined += part;
    }
    return joined;
}

std::optional<std::string> field(std::string_view text, std::string_view key, char separator) {
    for (const auto line : split(text, '\n')) {
        const auto at = line.find(separator);
        if (at != std::string_view::npos && trim(line.substr(0, at)) == key) {
            return std::string(trim(line.substr(at + 1)));
        }
    }
    return std::nullopt;
}

std::string counted(std::size_t count, std::string_view noun) {
    if (count == 1) return formatted("1 {}", noun);
    return formatted("{} {}{}", count, noun, noun.ends_with("ss") ? "es" : "s");
}

std::string human_bytes(std::uint64_t bytes) {
    constexpr std::uint64_t kib = 1024;
    if (bytes >= kib * kib * kib) return formatted("{:.1f} GiB", static_cast<double>(bytes) / (kib * kib * kib));
    if (bytes >= kib * kib || bytes == 0) return formatted("{} MiB", bytes / (kib * kib));
    if (bytes >= kib) return formatted("{} KiB", bytes / kib);
    return counted(bytes, "byte");
}

std::string printable(std::string_view text) {
    std::string safe;
    while (!text.empty()) {
        const std::size_t length = harmless_character_length(text);
        if (length > 0) {
            safe += text.substr(0, length);
        } else if (text.front() == '\t') {
            safe += ' ';
        } else {
            safe += formatted("\\x{:02x}", static_cast<unsigned>(static_cast<unsigned char>(text.front())));
        }
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return safe;
}

std::string shell_quoted(std::string_view text) {
    const auto plain = [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("_-+./:,@%", {&c, 1});
    };
    if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
    if (printable(text) != text) return spelt_for_shell(text);
    std::string quoted = "'";
    for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
    return quoted + "'";
}

std::uint64_t stable_hash(std::string_view bytes) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const char c : bytes) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
    return hash;
}

}  // namespace cuwhy
