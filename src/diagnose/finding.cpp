#include "diagnose/finding.hpp"

#include <array>

namespace cuwhy {
namespace {

template <typename Enum, typename... Names>
std::string_view nth(Enum value, Names... names) {
    return std::array{names...}.at(static_cast<std::size_t>(value));
}

}  // namespace

std::string Evidence::position() const {
    return line == 0 ? "" : (file.empty() ? "line " : file + ":") + std::to_string(line);
}

std::string Evidence::one_line() const {
    const auto tab = text.find('\t');
    return tab == std::string::npos ? text : text.substr(0, tab) + ": " + text.substr(tab + 1);
}

std::string_view name_of(Severity severity) {
    return nth(severity, "error", "warning", "note");
}

std::string_view name_of(Confidence confidence) {
    return nth(confidence, "confirmed", "likely", "possible");
}

std::string_view name_of(Owner owner) {
    return nth(owner, "user", "admin", "vendor");
}

std::string_view name_of(Verdict verdict) {
    return nth(verdict, "error", "unknown", "warning", "ok");
}

std::string_view name_of(Action action) {
    return nth(action, "rerun", "reset", "reboot", "replace");
}

std::string_view name_of(Source source) {
    return nth(source, "file", "environment", "probe", "kernel-log", "trace", "log");
}

}  // namespace cuwhy
