#pragma once

#include <set>

#include "base/mapped_file.hpp"
#include "elf/elf_file.hpp"
#include "facts/inspection.hpp"
#include "read/inspect/address_space.hpp"
#include "read/trace/source_lines.hpp"

namespace cuwhy::live {

/// The symbols of the processes' programs and libraries. Each file is opened once, however many processes map it.
class SymbolFiles {
public:
    /// Where the module has the symbol that it exports under this name; 0 if it has none.
    Address exported(const AddressSpace& space, const Module& module, std::string_view name);

    /// Asks for the name of the function at this address. A table can have a million entries, so all that was asked
    /// for is looked up in one pass.
    void want(AddressSpace& space, Address address);
    /// Whether the code there is of a program or library that was not installed as a package.
    static bool is_users(AddressSpace& space, Address address);
    /// With its source line, if `with_line` and it is in a program of the user's that has a table of them.
    LiveFrame frame_at(AddressSpace& space, Address address, bool with_line);

private:
    struct File {
        std::string path;
        std::optional<MappedFile> mapped{};
        std::optional<elf::File> parsed{};
        std::map<std::string, Address, std::less<>> exports{};
        std::set<Address> wanted{};
        std::map<Address, std::string> functions{};
    };

    File& file_of(const AddressSpace& space, const Module& module);
    static void look_up_wanted(File& file);

    std::map<std::string, File> files_;
    LineTables lines_;
};

}  // namespace cuwhy::live
