#include "read/inspect/symbol_files.hpp"

#include "base/paths.hpp"
#include "read/trace/stacks.hpp"

namespace cuwhy::live {
namespace {

/// Without its parameters and template arguments, which can run to pages.
std::string short_function(std::string_view symbol) {
    constexpr std::size_t longest = 160;
    std::string name;
    int depth = 0;
    const std::string whole = demangled(symbol);
    constexpr std::string_view anonymous = "(anonymous namespace)::";
    for (std::size_t at = 0; at < whole.size(); ++at) {
        const char letter = whole[at];
        if (std::string_view(whole).substr(at).starts_with(anonymous)) {
            at += anonymous.size() - 1;
        } else if (letter == '<' || letter == '>') {
            depth = std::max(depth + (letter == '<' ? 1 : -1), 0);
        } else if (depth == 0 && letter == '(') {
            break;
        } else if (depth == 0) {
            name += letter;
        }
    }
    return name.substr(name.rfind(' ') + 1, longest);
}

bool is_installed(std::string_view path) {
    const std::string name = file_name(path);
    const bool is_library = contains(name, ".so");
    return !path.starts_with('/') || contains(path, "-packages/") || name.starts_with("python") ||
           name.starts_with("libcuda.") || name.starts_with("libnccl.") ||
           (is_library && (contains(path, "/lib/") || contains(path, "/lib64/")));
}

}  // namespace

SymbolFiles::File& SymbolFiles::file_of(const AddressSpace& space, const Module& module) {
    const auto [entry, is_new] = files_.try_emplace(module.first->identity + module.first->path);
    File& file = entry->second;
    if (!is_new) return file;
    file.path = space.path_to(*module.first);
    if (auto mapped = MappedFile::open(file.path)) file.mapped = std::move(*mapped);
    if (auto parsed = elf::File::parse(file.mapped ? file.mapped->bytes() : "")) file.parsed = std::move(*parsed);
    return file;
}

Address SymbolFiles::exported(const AddressSpace& space, const Module& module, std::string_view name) {
    File& file = file_of(space, module);
    const auto [entry, is_new] = file.exports.try_emplace(std::string(name));
    for (const auto& [table, strings] : {std::pair{".dynsym", ".dynstr"}, {".symtab", ".strtab"}}) {
        if (!is_new || !file.parsed || entry->second != 0) break;
        const auto symbols = file.parsed->section(table).value_or("");
        const auto names = file.parsed->section(strings).value_or("");
        for (std::size_t at = 0; const auto symbol = read_at<Elf64_Sym>(symbols, at); at += sizeof(Elf64_Sym)) {
            if (symbol->st_shndx != SHN_UNDEF && slice(names, symbol->st_name, name.size()) == name &&
                string_at(names, symbol->st_name) == name)
                entry->second = symbol->st_value;
        }
    }
    return entry->second == 0 ? 0 : module.bias + entry->second;
}

void SymbolFiles::want(AddressSpace& space, Address address) {
    const Module* module = space.module_at(address);
    if (module == nullptr) return;
    File& file = file_of(space, *module);
    if (!file.functions.contains(address - module->bias)) file.wanted.insert(address - module->bias);
}

void SymbolFiles::look_up_wanted(File& file) {
    const std::vector<Address> wanted(file.wanted.begin(), file.wanted.end());
    file.wanted.clear();
    for (const auto& [table, strings] : {std::pair{".dynsym", ".dynstr"}, {".symtab", ".strtab"}}) {
        if (!file.parsed || wanted.empty()) break;
        const auto symbols = file.parsed->section(table).value_or("");
        const auto names = file.parsed->section(strings).value_or("");
        for (std::size_t at = 0; const auto symbol = read_at<Elf64_Sym>(symbols, at); at += sizeof(Elf64_Sym)) {
            if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) continue;
            for (auto one = std::ranges::lower_bound(wanted, symbol->st_value);
                 one != wanted.end() && *one - symbol->st_value < symbol->st_size; ++one) {
                if (!file.functions.contains(*one))
                    file.functions[*one] = short_function(string_at(names, symbol->st_name));
            }
        }
    }
    for (const Address address : wanted) file.functions.try_emplace(address);
}

bool SymbolFiles::is_users(AddressSpace& space, Address address) {
    const Module* module = space.module_at(address);
    return module != nullptr && !is_installed(module->first->path);
}

LiveFrame SymbolFiles::frame_at(AddressSpace& space, Address address, bool with_line) {
    const Module* module = space.module_at(address);
    if (module == nullptr) return {"", "generated code"};
    want(space, address);
    File& file = file_of(space, *module);
    look_up_wanted(file);
    LiveFrame frame{file.functions[address - module->bias], file_name(module->first->path)};
    frame.is_users = !is_installed(module->first->path);
    if (!with_line || !frame.is_users || !file.parsed || !file.parsed->section(".debug_line")) return frame;
    for (const auto& line : lines_.at(file.path, address - module->bias, module->is_relocatable)) {
        if (contains(line.file, "/include/") || line.file.ends_with(".stub.c")) continue;
        return {line.function.empty() ? frame.function : short_function(line.function), line.file, line.line, true};
    }
    return frame;
}

}  // namespace cuwhy::live
