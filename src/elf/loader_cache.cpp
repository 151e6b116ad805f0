#include "elf/loader_cache.hpp"

#include "base/mapped_file.hpp"
#include "elf/native.hpp"

namespace cuwhy::elf {
namespace {

constexpr std::string_view old_magic = "ld.so-1.7.0";
constexpr std::string_view new_magic = "glibc-ld.so.cache1.1";
constexpr std::size_t header_size = 48;

struct StoredEntry {
    std::int32_t flags;
    std::uint32_t name;
    std::uint32_t path;
    std::uint32_t os_version;
    std::uint64_t hwcap;
};

/// Before glibc 2.32 the table in use follows one in an older format.
std::string_view without_old_table(std::string_view bytes) {
    if (!bytes.starts_with(old_magic)) return bytes;
    const std::uint64_t end = 16 + (std::uint64_t{read_at<std::uint32_t>(bytes, 12).value_or(0)} * 12);
    const std::uint64_t aligned = (end + 7) / 8 * 8;
    return aligned <= bytes.size() ? bytes.substr(aligned) : std::string_view{};
}

}  // namespace

Result<std::vector<CacheEntry>> parse_loader_cache(std::string_view bytes) {
    bytes = without_old_table(bytes);
    const auto count = read_at<std::uint32_t>(bytes, new_magic.size());
    if (!bytes.starts_with(new_magic) || !count) return failure("not in glibc's cache format");

    std::vector<CacheEntry> entries;
    std::size_t text_bytes = 0;
    for (std::size_t index = 0; index < *count; ++index) {
        const auto entry = read_at<StoredEntry>(bytes, header_size + (index * sizeof(StoredEntry)));
        if (!entry) return failure("truncated");
        if (entry->flags != native.cache_flags) continue;
        entries.push_back({std::string(string_at(bytes, entry->name)), std::string(string_at(bytes, entry->path))});
        // A name may be the end of its path, but entries share no more than that.
        text_bytes += entries.back().name.size() + entries.back().path.size();
        if (text_bytes > 4 * bytes.size()) return failure("damaged");
    }
    return entries;
}

}  // namespace cuwhy::elf
