#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuwhy {

using Strings = std::vector<std::string>;

constexpr std::size_t mebibyte = std::size_t{1} << 20U;

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
bool contains(std::string_view text, std::string_view part);
bool is_digit(char c);

/// Keeps empty pieces. The pieces point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
/// Splits at runs of white space. The words point into `text`.
std::vector<std::string_view> words(std::string_view text);
std::string join(const Strings& parts, std::string_view separator);

/// The trimmed value on the first line of the form `key<separator>value`.
std::optional<std::string> field(std::string_view text, std::string_view key, char separator = ':');

/// A number that fills the whole of `text`, white space aside.
template <typename T = int>
std::optional<T> parse_number(std::string_view text, int base = 10) {
    text = trim(text);
    if (base == 16 && text.starts_with("0x")) text.remove_prefix(2);
    T value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
    return value;
}

/// "1 GPU", "2 GPUs".
std::string counted(std::size_t count, std::string_view noun);
/// "616 MiB", "79.6 GiB".
std::string human_bytes(std::uint64_t bytes);

/// Spells out control characters, direction overrides and invalid UTF-8, so that untrusted text stays one inert line.
std::string printable(std::string_view text);
/// One word for a POSIX shell, quoted only where it must be.
std::string shell_quoted(std::string_view text);
/// FNV-1a. For telling contents apart, not for security.
std::uint64_t stable_hash(std::string_view bytes);

}  // namespace cuwhy
