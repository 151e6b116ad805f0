#pragma once

#include <elf.h>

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

private:
    [[nodiscard]] std::optional<std::string_view> contents(std::size_t index) const;

    std::string_view bytes_;
    std::vector<Elf64_Shdr> sections_;
    std::size_t names_index_ = 0;
};

}  // namespace cuwhy::elf
