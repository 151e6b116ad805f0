#pragma once

#include <deque>
#include <map>
#include <optional>

#include "tracer/guard/zones.hpp"

namespace cuwhy::tracer {

/// The driver's memory with zones that every scan checks. Unless it is fenced, the program knows it by an address
/// `front_padding` past the driver's.
struct Block : Allocation {
    Word context = 0;
    std::shared_ptr<Zones> zones{};  ///< null if it is padded, but not or no longer scanned
    std::uint32_t slot = 0;
    std::uint32_t serial = 0;
    bool is_fenced = false;
    bool is_exported = false;

    [[nodiscard]] Word base() const { return start - front_padding; }
};

class Blocks {
public:
    void add(Block block);
    /// The block around this address.
    [[nodiscard]] std::optional<Block> find(Word address) const;
    /// Whether these bytes touch padding, of which the driver would know nothing without us.
    [[nodiscard]] bool is_out_of_bounds(Word address, std::uint64_t bytes) const;
    /// Only by its very start.
    void remove(Word start);
    void forget(Word context);
    /// Also one that was freed a while ago, since the GPU can be far behind the program.
    [[nodiscard]] std::optional<Allocation> with_serial(std::uint32_t serial) const;

private:
    using Position = std::map<Word, Block>::iterator;
    void take_out(Position position);

    mutable BriefLock mutex_;
    std::map<Word, Block> blocks_;
    std::deque<std::pair<std::uint32_t, Allocation>> past_;
};

}  // namespace cuwhy::tracer
