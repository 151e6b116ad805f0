#pragma once

#include <elf.h>

#include <optional>
#include <string>
#include <string_view>

namespace cuwhy::elf {

/// A bounds-checked view of a cubin or a GPU's core dump, which can have a million sections. The bytes must outlive it.
class GpuFile {
public:
    /// Anything else has no sections.
    explicit GpuFile(std::string_view bytes);

    [[nodiscard]] std::size_t size() const { return headers_.size() / sizeof(Elf64_Shdr); }
    /// Zeros if there is no such section.
    [[nodiscard]] Elf64_Shdr header(std::size_t index) const;
    [[nodiscard]] std::string_view name(const Elf64_Shdr& section) const;
    [[nodiscard]] std::string_view contents(const Elf64_Shdr& section) const;
    /// Of a section that is a table.
    [[nodiscard]] std::string_view row(const Elf64_Shdr& section, std::uint64_t index) const;

private:
    std::string_view bytes_;
    std::string_view headers_;
    std::string_view names_;
};

struct CubinLine {
    std::string file;
    std::uint64_t line = 0;
};

/// From a cubin's `.debug_line`, which -lineinfo writes without the `.debug_info` that libbacktrace needs. For code
/// that was inlined from a library's header, it is the line that called it.
std::optional<CubinLine> line_in_cubin(std::string_view table, std::uint64_t address);

}  // namespace cuwhy::elf
