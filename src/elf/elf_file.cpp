#include "elf/elf_file.hpp"

#include "base/format.hpp"
#include "base/mapped_file.hpp"
#include "elf/native.hpp"

namespace cuwhy::elf {
namespace {

/// Many entries can share one long name, so a small file could otherwise ask for any amount of time and memory.
Result<> check_dynamic_size(const File& file, std::string_view entries) {
    constexpr std::size_t most_entries = 4096;
    constexpr std::size_t most_name_bytes = std::size_t{1} << 20U;
    std::vector<std::uint64_t> names;
    for (std::size_t index = 0; const auto entry = read_at<Elf64_Dyn>(entries, index * sizeof(Elf64_Dyn)); ++index) {
        const auto tag = entry->d_tag;
        if (tag == DT_NULL) break;
        if (index == most_entries) return failure(formatted("more than {} dynamic entries", most_entries));
        if (tag == DT_NEEDED || tag == DT_SONAME || tag == DT_RPATH || tag == DT_RUNPATH)
            names.push_back(entry->d_un.d_val);
    }
    const std::string_view table = file.dynamic_table(DT_STRTAB);
    std::size_t bytes = 0;
    for (const std::uint64_t offset : names) {
        bytes += string_at(table, offset).size();
        if (bytes > most_name_bytes) return failure("more than 1 MiB of library names and search paths");
    }
    return {};
}

}  // namespace

bool is_foreign(std::string_view bytes) {
    const auto header = read_at<Elf64_Ehdr>(bytes, 0);
    if (!header || !bytes.starts_with(ELFMAG)) return false;
    return header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != native.machine;
}

Result<File> File::parse(std::string_view bytes) {
    if (!bytes.starts_with(ELFMAG)) return failure("not an ELF file");
    if (is_foreign(bytes)) return failure("built for another architecture");
    const auto header = read_at<Elf64_Ehdr>(bytes, 0);
    if (!header) return failure("truncated inside its ELF header");

    File file;
    for (std::size_t index = 0; index < header->e_phnum; ++index) {
        const auto segment = read_at<Elf64_Phdr>(bytes, header->e_phoff + (index * sizeof(Elf64_Phdr)));
        if (!segment || (segment->p_type == PT_LOAD && !slice(bytes, segment->p_offset, segment->p_filesz))) {
            return failure("truncated: part of its code or data is missing");
        }
        file.segments_.push_back(*segment);
    }

    file.bytes_ = bytes;
    file.is_loadable_ = header->e_type == ET_EXEC || header->e_type == ET_DYN;
    file.names_index_ = header->e_shstrndx;
    // The loader needs no sections, so a file without them is still whole.
    for (std::size_t index = 0; index < header->e_shnum; ++index) {
        const auto section = read_at<Elf64_Shdr>(bytes, header->e_shoff + (index * sizeof(Elf64_Shdr)));
        if (!section) break;
        file.sections_.push_back(*section);
    }
    return check_dynamic_size(file, file.segment(PT_DYNAMIC)).map([&] { return std::move(file); });
}

std::optional<std::string_view> File::contents(std::size_t index) const {
    if (index >= sections_.size() || sections_[index].sh_type == SHT_NOBITS) return std::nullopt;
    return slice(bytes_, sections_[index].sh_offset, sections_[index].sh_size);
}

std::optional<std::string_view> File::section(std::string_view name) const {
    const auto names = contents(names_index_).value_or("");
    for (std::size_t index = 0; index < sections_.size(); ++index) {
        const std::size_t offset = sections_[index].sh_name;
        if (string_at(names.substr(0, offset + name.size() + 1), offset) == name) return contents(index);
    }
    return std::nullopt;
}

std::optional<std::string_view> File::note(std::string_view section_name) const {
    const auto notes = section(section_name).value_or("");
    const auto header = read_at<Elf64_Nhdr>(notes, 0);
    if (!header) return std::nullopt;
    const std::uint64_t padded_owner = (std::uint64_t{header->n_namesz} + 3) / 4 * 4;
    return slice(notes, sizeof(Elf64_Nhdr) + padded_owner, header->n_descsz);
}

std::optional<std::vector<std::string_view>> File::imports() const {
    const auto symbols = section(".dynsym");
    const auto names = section(".dynstr");
    if (!symbols || !names) return std::nullopt;
    std::vector<std::string_view> found;
    for (std::size_t at = sizeof(Elf64_Sym); const auto symbol = read_at<Elf64_Sym>(*symbols, at);
         at += sizeof(Elf64_Sym)) {
        if (symbol->st_shndx == SHN_UNDEF) found.push_back(string_at(*names, symbol->st_name));
    }
    return found;
}

std::string_view File::function_at(std::uint64_t address) const {
    for (const auto& [table, strings] : {std::pair{".symtab", ".strtab"}, {".dynsym", ".dynstr"}}) {
        const auto symbols = section(table).value_or("");
        for (std::size_t at = 0; const auto symbol = read_at<Elf64_Sym>(symbols, at); at += sizeof(Elf64_Sym)) {
            if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && address - symbol->st_value < symbol->st_size)
                return string_at(section(strings).value_or(""), symbol->st_name);
        }
    }
    return {};
}

std::string_view File::segment(std::uint32_t type) const {
    for (const auto& part : segments_) {
        if (part.p_type == type) return slice(bytes_, part.p_offset, part.p_filesz).value_or("");
    }
    return {};
}

std::string_view File::loaded_at(std::uint64_t address) const {
    for (const auto& part : segments_) {
        if (part.p_type == PT_LOAD && address - part.p_vaddr < part.p_filesz)
            return bytes_.substr(part.p_offset, part.p_filesz).substr(address - part.p_vaddr);
    }
    return {};
}

std::vector<std::uint64_t> File::dynamic_values(std::int64_t tag) const {
    const std::string_view entries = segment(PT_DYNAMIC);
    std::vector<std::uint64_t> values;
    for (std::size_t at = 0; const auto entry = read_at<Elf64_Dyn>(entries, at); at += sizeof(Elf64_Dyn)) {
        if (entry->d_tag == DT_NULL) break;
        if (entry->d_tag == tag) values.push_back(entry->d_un.d_val);
    }
    return values;
}

std::string_view File::dynamic_table(std::int64_t tag) const {
    const auto addresses = dynamic_values(tag);
    return addresses.empty() ? std::string_view() : loaded_at(addresses[0]);
}

std::vector<std::string_view> File::dynamic_strings(std::int64_t tag) const {
    std::vector<std::string_view> strings;
    const std::string_view table = dynamic_table(DT_STRTAB);
    for (const std::uint64_t offset : dynamic_values(tag)) strings.push_back(string_at(table, offset));
    return strings;
}

std::string_view File::interpreter() const {
    return string_at(segment(PT_INTERP), 0);
}

std::vector<std::string_view> File::needed() const {
    return dynamic_strings(DT_NEEDED);
}

}  // namespace cuwhy::elf
