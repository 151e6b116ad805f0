#pragma once

#include <elf.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace cuwhy::elf {

/// Whether the loader would pass this file over as built for another processor or word size.
bool is_foreign(std::string_view bytes);

/// A bounds-checked view of a native 64-bit ELF file. The bytes must outlive it.
class File {
public:
    static Result<File> parse(std::string_view bytes);

    [[nodiscard]] std::optional<std::string_view> section(std::string_view name) const;
    /// The body of the first note in the named section.
    [[nodiscard]] std::optional<std::string_view> note(std::string_view section_name) const;
    /// The undefined dynamic symbols; nothing if the section headers were stripped.
    [[nodiscard]] std::optional<std::vector<std::string_view>> imports() const;
    /// The function whose code holds this address; empty if no symbol table says.
    [[nodiscard]] std::string_view function_at(std::uint64_t address) const;

    /// The loader that it asks for; empty for a library or a static program.
    [[nodiscard]] std::string_view interpreter() const;
    [[nodiscard]] std::vector<std::string_view> needed() const;
    [[nodiscard]] bool is_loadable() const { return is_loadable_; }
    [[nodiscard]] std::vector<std::uint64_t> dynamic_values(std::int64_t tag) const;
    [[nodiscard]] std::vector<std::string_view> dynamic_strings(std::int64_t tag) const;
    /// What a dynamic entry points to, up to the end of its segment.
    [[nodiscard]] std::string_view dynamic_table(std::int64_t tag) const;

private:
    [[nodiscard]] std::optional<std::string_view> contents(std::size_t index) const;
    /// From this address to the end of its segment's part of the file.
    [[nodiscard]] std::string_view loaded_at(std::uint64_t address) const;
    [[nodiscard]] std::string_view segment(std::uint32_t type) const;

    std::string_view bytes_;
    std::vector<Elf64_Phdr> segments_;
    std::vector<Elf64_Shdr> sections_;
    std::size_t names_index_ = 0;
    bool is_loadable_ = false;
};

}  // namespace cuwhy::elf
