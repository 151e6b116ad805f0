#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/result.hpp"

namespace cuwhy::live {

using Address = std::uint64_t;

/// Another process's memory, read without stopping it. Pages are kept until `forget`.
class Memory {
public:
    explicit Memory(int pid) : pid_(pid) {}

    /// Afresh, and as much as can be read. The failure has the errno.
    [[nodiscard]] Result<std::string> copy(Address address, std::size_t size) const;
    /// Empty unless all of it can be read.
    std::string bytes(Address address, std::size_t size);
    /// Up to its NUL.
    std::string text(Address address, std::size_t longest);
    void forget() { pages_.clear(); }

    template <typename T = Address>
    std::optional<T> find(Address address) {
        T value{};
        return read(address, &value, sizeof value) ? std::optional(value) : std::nullopt;
    }
    /// Zero if it cannot be read.
    template <typename T = Address>
    T at(Address object, int offset = 0) {
        return object == 0 ? T{} : find<T>(object + static_cast<Address>(offset)).value_or(T{});
    }

private:
    bool read(Address address, void* to, std::size_t size);

    int pid_;
    std::unordered_map<Address, std::string> pages_;
};

/// A line of /proc/PID/maps.
struct Mapping {
    Address start = 0;
    Address end = 0;
    std::uint64_t offset = 0;
    std::string identity{};  ///< its file's device and inode
    std::string path{};
};

/// A program or library, where it is loaded.
struct Module {
    const Mapping* first = nullptr;
    Address bias = 0;
    Address frame_index = 0;  ///< .eh_frame_hdr
    bool is_relocatable = false;
};

class AddressSpace {
public:
    explicit AddressSpace(int pid);

    [[nodiscard]] int pid() const { return pid_; }
    [[nodiscard]] const std::vector<Mapping>& mappings() const { return mappings_; }
    [[nodiscard]] const Mapping* mapping_at(Address address) const;
    /// Null for code that is in no ELF file.
    const Module* module_at(Address address);
    /// The name under which we can open its file, also if that is deleted or in a container.
    [[nodiscard]] std::string path_to(const Mapping& mapping) const;
    /// For what never changes.
    Memory& code() { return code_; }

private:
    int pid_;
    Memory code_;
    std::vector<Mapping> mappings_;
    std::map<Address, Module> modules_;
};

}  // namespace cuwhy::live
