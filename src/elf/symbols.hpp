#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "elf/elf_file.hpp"

namespace cuwhy::elf {

struct VersionNeed {
    std::string_view file;
    std::string_view version;
    bool is_weak = false;
};

struct Import {
    std::string_view name;
    VersionNeed need;  ///< empty if it asks for no version
    bool is_data = false;
};

/// A file's dynamic symbols, read as the loader reads them: without its sections. The file must outlive this.
class Symbols {
public:
    explicit Symbols(const File& file);

    [[nodiscard]] const std::map<unsigned, VersionNeed>& version_needs() const { return needs_; }
    /// A file with no versions at all satisfies every need.
    [[nodiscard]] bool has_version(std::string_view version) const;
    /// Weak ones aside.
    [[nodiscard]] std::vector<Import> imports() const;
    [[nodiscard]] bool defines(const Import& wanted) const;

private:
    void read_needs(std::string_view table);
    void read_definitions(std::string_view table);
    [[nodiscard]] std::uint64_t count() const;
    [[nodiscard]] unsigned version_of(std::uint64_t index) const;
    [[nodiscard]] bool matches(std::uint64_t index, const Import& wanted) const;
    [[nodiscard]] bool in_gnu_table(const Import& wanted) const;

    std::string_view strings_;
    std::string_view symbols_;
    std::string_view versions_;
    std::string_view gnu_hash_;
    std::string_view old_hash_;
    std::uint64_t in_section_;
    std::map<unsigned, VersionNeed> needs_;
    std::map<unsigned, std::string_view> definitions_;
};

}  // namespace cuwhy::elf
