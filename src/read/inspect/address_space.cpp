#include "read/inspect/address_space.hpp"

#include <elf.h>
#include <sys/uio.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "base/file_tree.hpp"
#include "base/format.hpp"

namespace cuwhy::live {
namespace {

constexpr Address page_size = 4096;

std::optional<Mapping> parse_mapping(std::string_view line) {
    const auto next = [&](char separator) {
        const std::string_view part = line.substr(0, line.find(separator));
        line.remove_prefix(std::min(part.size() + 1, line.size()));
        return part;
    };
    const auto start = parse_number<Address>(next('-'), 16);
    const auto end = parse_number<Address>(next(' '), 16);
    next(' ');
    const auto offset = parse_number<Address>(next(' '), 16);
    if (!start || !end || !offset) return std::nullopt;
    std::string identity(next(' '));
    identity.append(" ").append(next(' '));
    return Mapping{*start, *end, *offset, std::move(identity), std::string(trim(line))};
}

}  // namespace

Result<std::string> Memory::copy(Address address, std::size_t size) const {
    std::string copied(size, '\0');
    const iovec ours{copied.data(), size};
    const iovec theirs{std::bit_cast<void*>(address), size};
    const ssize_t got = process_vm_readv(pid_, &ours, 1, &theirs, 1, 0);
    if (got < 0) return system_failure("its memory", errno);
    copied.resize(static_cast<std::size_t>(got));
    return copied;
}

bool Memory::read(Address address, void* to, std::size_t size) {
    constexpr std::size_t most_pages = 16384;
    for (std::size_t done = 0; done < size;) {
        const Address within = (address + done) % page_size;
        if (pages_.size() == most_pages) forget();
        const auto [page, is_new] = pages_.try_emplace(address + done - within);
        if (is_new) page->second = copy(page->first, page_size).value_or("");
        if (page->second.size() != page_size) return false;
        done += page->second.copy(static_cast<char*>(to) + done, size - done, within);
    }
    return true;
}

std::string Memory::bytes(Address address, std::size_t size) {
    std::string found(size, '\0');
    return read(address, found.data(), size) ? found : "";
}

std::string Memory::text(Address address, std::size_t longest) {
    std::string found;
    while (found.size() < longest && at<char>(address + found.size()) != 0) found += at<char>(address + found.size());
    return found;
}

AddressSpace::AddressSpace(int pid) : pid_(pid), code_(pid) {
    const std::string text = FileTree().read(formatted("/proc/{}/maps", pid), 64 * mebibyte).value_or("");
    for (const auto line : split(text, '\n')) {
        if (auto mapping = parse_mapping(line)) mappings_.push_back(std::move(*mapping));
    }
}

const Mapping* AddressSpace::mapping_at(Address address) const {
    const auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
    return found != mappings_.end() && found->start <= address ? &*found : nullptr;
}

const Module* AddressSpace::module_at(Address address) {
    const Mapping* mapping = mapping_at(address);
    if (mapping == nullptr || mapping->path.empty()) return nullptr;
    const auto [entry, is_new] = modules_.try_emplace(mapping->start);
    Module& module = entry->second;
    // A small file's first page can be mapped for each of its segments, so the header's own place must be confirmed.
    for (auto at = mapping - mappings_.data(), left = std::ptrdiff_t{32}; is_new && at >= 0 && left > 0; --at, --left) {
        const Mapping& first = mappings_[static_cast<std::size_t>(at)];
        if (first.offset != 0 || first.identity != mapping->identity || first.path != mapping->path) continue;
        if (first.path.starts_with("/dev/") || code_.bytes(first.start, SELFMAG) != ELFMAG) break;
        const auto header = code_.at<Elf64_Ehdr>(first.start);
        std::optional<Address> bias;
        bool holds_address = false;
        Address frame_index = 0;
        for (std::size_t index = 0; index < std::min<std::size_t>(header.e_phnum, 64); ++index) {
            const auto part = code_.at<Elf64_Phdr>(first.start + header.e_phoff + (index * sizeof(Elf64_Phdr)));
            if (part.p_type == PT_GNU_EH_FRAME) frame_index = part.p_vaddr;
            if (part.p_type != PT_LOAD) continue;
            if (!bias) bias = first.start - (part.p_vaddr - part.p_offset);
            holds_address = holds_address || (address - *bias - part.p_vaddr < part.p_memsz &&
                                              mapping->start - mapping->offset == *bias + part.p_vaddr - part.p_offset);
        }
        if (!holds_address) continue;
        module = {&first, *bias, frame_index == 0 ? 0 : *bias + frame_index, header.e_type == ET_DYN};
        break;
    }
    return module.first != nullptr ? &module : nullptr;
}

std::string AddressSpace::path_to(const Mapping& mapping) const {
    if (!mapping.path.starts_with('/')) return "";
    if (!mapping.path.ends_with(" (deleted)")) return formatted("/proc/{}/root{}", pid_, mapping.path);
    const std::string program = formatted("/proc/{}/exe", pid_);
    return FileTree().link_target(program).value_or("") == mapping.path
               ? program
               : formatted("/proc/{}/map_files/{:x}-{:x}", pid_, mapping.start, mapping.end);
}

}  // namespace cuwhy::live
