#pragma once

#include <sys/stat.h>

#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace cuwhy {

/// A regular file mapped read-only, so that only the pages looked at are read.
class MappedFile {
public:
    static Result<MappedFile> open(const std::string& path);
    [[nodiscard]] std::string_view bytes() const { return {start_.get(), start_.get_deleter().size}; }
    /// Fails if the file has been cut or overwritten since, so that `bytes` may have held anything.
    [[nodiscard]] Result<> check_unchanged() const;

private:
    struct Unmap {
        std::size_t size;
        void operator()(char* start) const;
    };
    MappedFile(char* start, std::string path, const struct stat& status);

    std::unique_ptr<char, Unmap> start_;
    std::string path_;
    struct stat status_;
};

/// The part of `bytes` asked for, or nothing if any of it lies outside.
inline std::optional<std::string_view> slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
    if (offset > bytes.size() || size > bytes.size() - offset) return std::nullopt;
    return bytes.substr(offset, size);
}

template <typename T>
std::optional<T> read_at(std::string_view bytes, std::uint64_t offset) {
    const auto part = slice(bytes, offset, sizeof(T));
    if (!part) return std::nullopt;
    T value{};
    std::memcpy(&value, part->data(), part->size());
    return value;
}

/// The NUL-terminated string at `offset`; empty if that lies outside.
inline std::string_view string_at(std::string_view bytes, std::uint64_t offset) {
    if (offset >= bytes.size()) return {};
    bytes.remove_prefix(offset);
    return bytes.substr(0, bytes.find('\0'));
}

}  // namespace cuwhy
