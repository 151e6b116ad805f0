#include "elf/symbols.hpp"

#include <algorithm>

#include "base/mapped_file.hpp"

namespace cuwhy::elf {
namespace {

constexpr unsigned hidden_version = 0x8000;
/// Version indexes have 15 bits, so a longer list is damaged.
constexpr unsigned most_versions = 0x8000;

struct GnuHashHeader {
    std::uint32_t buckets;
    std::uint32_t first_symbol;
    std::uint32_t filter_words;
    std::uint32_t filter_shift;
};

/// Walks a list in which each entry gives the distance to the next.
template <typename Entry, typename Visit>
void each_link(std::string_view table, std::uint64_t at, Elf64_Word Entry::* next, unsigned& steps_left, Visit visit) {
    while (steps_left > 0) {
        --steps_left;
        const auto entry = read_at<Entry>(table, at);
        if (!entry) return;
        visit(*entry, at);
        if ((*entry).*next == 0) return;
        at += (*entry).*next;
    }
}

}  // namespace

Symbols::Symbols(const File& file)
    : strings_(file.dynamic_table(DT_STRTAB)),
      symbols_(file.dynamic_table(DT_SYMTAB)),
      versions_(file.dynamic_table(DT_VERSYM)),
      gnu_hash_(file.dynamic_table(DT_GNU_HASH)),
      old_hash_(file.dynamic_table(DT_HASH)),
      in_section_(file.section(".dynsym").value_or("").size() / sizeof(Elf64_Sym)) {
    read_needs(file.dynamic_table(DT_VERNEED));
    read_definitions(file.dynamic_table(DT_VERDEF));
}

void Symbols::read_needs(std::string_view table) {
    unsigned steps_left = most_versions;
    each_link(table, 0, &Elf64_Verneed::vn_next, steps_left, [&](const Elf64_Verneed& file, std::uint64_t at) {
        each_link(table, at + file.vn_aux, &Elf64_Vernaux::vna_next, steps_left,
                  [&](const Elf64_Vernaux& need, std::uint64_t) {
                      needs_[need.vna_other & ~hidden_version] = {string_at(strings_, file.vn_file),
                                                                  string_at(strings_, need.vna_name),
                                                                  (need.vna_flags & VER_FLG_WEAK) != 0};
                  });
    });
}

void Symbols::read_definitions(std::string_view table) {
    unsigned steps_left = most_versions;
    each_link(table, 0, &Elf64_Verdef::vd_next, steps_left, [&](const Elf64_Verdef& version, std::uint64_t at) {
        if (const auto name = read_at<Elf64_Verdaux>(table, at + version.vd_aux))
            definitions_[version.vd_ndx] = string_at(strings_, name->vda_name);
    });
}

bool Symbols::has_version(std::string_view version) const {
    return definitions_.empty() ||
           std::ranges::any_of(definitions_, [&](const auto& entry) { return entry.second == version; });
}

/// The GNU table's count leaves out the symbols that it hashes, which are the defined ones.
std::uint64_t Symbols::count() const {
    const std::uint64_t stated = in_section_ != 0
                                     ? in_section_
                                     : read_at<std::uint32_t>(old_hash_.empty() ? gnu_hash_ : old_hash_, 4).value_or(0);
    return std::min<std::uint64_t>(stated, symbols_.size() / sizeof(Elf64_Sym));
}

unsigned Symbols::version_of(std::uint64_t index) const {
    return read_at<std::uint16_t>(versions_, 2 * index).value_or(VER_NDX_GLOBAL);
}

std::vector<Import> Symbols::imports() const {
    std::vector<Import> found;
    for (std::uint64_t index = 1, end = count(); index < end; ++index) {
        const auto symbol = *read_at<Elf64_Sym>(symbols_, index * sizeof(Elf64_Sym));
        if (symbol.st_shndx != SHN_UNDEF || ELF64_ST_BIND(symbol.st_info) != STB_GLOBAL) continue;
        const auto need = needs_.find(version_of(index) & ~hidden_version);
        found.push_back({string_at(strings_, symbol.st_name), need != needs_.end() ? need->second : VersionNeed{},
                         ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT});
    }
    return found;
}

bool Symbols::matches(std::uint64_t index, const Import& wanted) const {
    const auto symbol = read_at<Elf64_Sym>(symbols_, index * sizeof(Elf64_Sym));
    if (!symbol || symbol->st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL ||
        string_at(strings_, symbol->st_name) != wanted.name)
        return false;
    const unsigned version = version_of(index) & ~hidden_version;
    const auto name = definitions_.find(version);
    return wanted.need.version.empty() || version <= VER_NDX_GLOBAL ||
           (name != definitions_.end() && name->second == wanted.need.version);
}

bool Symbols::in_gnu_table(const Import& wanted) const {
    const auto header = read_at<GnuHashHeader>(gnu_hash_, 0);
    if (!header || header->buckets == 0) return false;
    std::uint32_t hash = 5381;
    for (const char letter : wanted.name) hash = (hash * 33) + static_cast<unsigned char>(letter);
    const std::uint64_t buckets = sizeof(GnuHashHeader) + (std::uint64_t{header->filter_words} * 8);
    const std::uint64_t chains = buckets + (std::uint64_t{header->buckets} * 4);
    std::uint64_t index =
        read_at<std::uint32_t>(gnu_hash_, buckets + (std::uint64_t{hash % header->buckets} * 4)).value_or(0);
    for (; index != 0 && index >= header->first_symbol; ++index) {
        const auto link = read_at<std::uint32_t>(gnu_hash_, chains + ((index - header->first_symbol) * 4));
        if (link && (*link | 1U) == (hash | 1U) && matches(index, wanted)) return true;
        if (!link || (*link & 1U) != 0) break;
    }
    return false;
}

bool Symbols::defines(const Import& wanted) const {
    if (!gnu_hash_.empty()) return in_gnu_table(wanted);
    const std::uint64_t buckets = read_at<std::uint32_t>(old_hash_, 0).value_or(0);
    if (buckets == 0) return false;
    std::uint32_t hash = 0;
    for (const char letter : wanted.name) {
        hash = (hash << 4U) + static_cast<unsigned char>(letter);
        hash = (hash ^ ((hash & 0xF0000000U) >> 24U)) & 0x0FFFFFFFU;
    }
    const auto word = [&](std::uint64_t at) { return read_at<std::uint32_t>(old_hash_, 4 * (2 + at)).value_or(0); };
    std::uint64_t steps_left = count();
    for (std::uint64_t index = word(hash % buckets); index != 0 && steps_left-- > 0; index = word(buckets + index)) {
        if (matches(index, wanted)) return true;
    }
    return false;
}

}  // namespace cuwhy::elf
