#include "elf/fatbin.hpp"

#include "base/mapped_file.hpp"
#include "base/text.hpp"

namespace cuwhy::elf {
namespace {

// NVIDIA does not document these layouts. The tests hold them against cuobjdump.
struct UnitHeader {
    std::uint32_t magic;
    std::uint16_t version;
    std::uint16_t header_bytes;
    std::uint64_t bytes;
};

struct EntryHeader {
    std::uint16_t kind;
    std::uint16_t version;
    std::uint32_t header_bytes;
    std::uint64_t stored_bytes;
    std::uint32_t compressed_bytes;
    std::uint32_t options;
    std::uint16_t minor;
    std::uint16_t major;
    std::uint32_t arch;
    std::uint64_t source_name;
    std::uint64_t flags;
    std::uint64_t reserved;
    std::uint64_t plain_bytes;
};

constexpr std::uint32_t unit_magic = 0xBA55ED50;
constexpr std::uint16_t ptx = 1;
constexpr std::uint16_t machine_code = 2;
constexpr std::uint64_t exact_arch = 0x100000;
constexpr std::uint64_t family_arch = 0x200000;

bool has_kernels(const EntryHeader& header, std::string_view payload) {
    constexpr std::uint64_t smallest_with_kernel = 2048;
    if (header.kind == ptx) return true;
    if (header.plain_bytes != 0) return header.plain_bytes >= smallest_with_kernel;
    return payload.size() >= 2 * smallest_with_kernel || contains(payload, ".text.");
}

Result<FatbinUnit> read_unit(std::string_view entries) {
    FatbinUnit unit;
    while (!entries.empty()) {
        const auto header = read_at<EntryHeader>(entries, 0);
        const auto payload = header ? slice(entries, header->header_bytes, header->stored_bytes) : std::nullopt;
        if (!payload || header->header_bytes < sizeof(EntryHeader)) return failure("its GPU code is damaged");
        entries.remove_prefix(header->header_bytes + payload->size());
        if (header->kind != ptx && header->kind != machine_code) continue;
        const char* suffix = (header->flags & family_arch) != 0 ? "f" : "";
        unit.push_back({header->kind == ptx, static_cast<int>(header->arch & 0xFFFFU),
                        (header->flags & exact_arch) != 0 ? "a" : suffix,
                        header->kind == ptx ? (header->major * 10) + header->minor : 0,
                        header->plain_bytes != 0 ? header->plain_bytes : payload->size(),
                        has_kernels(*header, *payload)});
    }
    return unit;
}

}  // namespace

Result<std::vector<FatbinUnit>> read_fatbins(std::string_view section) {
    std::vector<FatbinUnit> units;
    while (true) {
        section.remove_prefix(std::min(section.find_first_not_of('\0'), section.size()));
        if (section.empty()) return units;
        const auto header = read_at<UnitHeader>(section, 0);
        if (!header || header->magic != unit_magic) return failure("its GPU code is in an unknown format");
        const auto entries = slice(section, header->header_bytes, header->bytes);
        if (!entries || header->header_bytes < sizeof(UnitHeader)) return failure("its GPU code is damaged");
        auto unit = read_unit(*entries);
        if (!unit) return failure(unit.error());
        if (!unit->empty()) units.push_back(std::move(*unit));
        section.remove_prefix(header->header_bytes + entries->size());
    }
}

}  // namespace cuwhy::elf
