#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "tracer/arena.hpp"

namespace cuwhy::tracer {

/// A look-up touches one cache line, where a std::unordered_map touches three. No key is 0.
template <typename Value>
class FlatMap {
public:
    struct Entry {
        std::uint64_t key = 0;
        Value value{};
    };

    Value* find(std::uint64_t key) {
        Entry& entry = entries_[position_of(key)];
        return entry.key != 0 ? &entry.value : nullptr;
    }

    void prefetch(std::uint64_t key) const { __builtin_prefetch(&entries_[home_of(key)]); }

    Value& operator[](std::uint64_t key) {
        if (2 * (size_ + 1) > entries_.size()) grow();
        Entry& entry = entries_[position_of(key)];
        size_ += std::exchange(entry.key, key) == 0 ? 1U : 0U;
        return entry.value;
    }

    void erase(std::uint64_t key) {
        std::size_t hole = position_of(key);
        if (entries_[hole].key == 0) return;
        // Entries that had to pass the hole move back into it.
        for (std::size_t at = wrapped(hole + 1); entries_[at].key != 0; at = wrapped(at + 1)) {
            if (wrapped(at - home_of(entries_[at].key)) >= wrapped(at - hole))
                entries_[std::exchange(hole, at)] = std::move(entries_[at]);
        }
        entries_[hole] = {};
        --size_;
    }

    /// In place, since the arena takes nothing back.
    void clear() {
        if (std::exchange(size_, 0) != 0) std::ranges::fill(entries_, Entry{});
    }

    [[nodiscard]] std::size_t size() const { return size_; }
    template <typename Visit>
    void each(Visit visit) const {
        for (const Entry& entry : entries_) {
            if (entry.key != 0) visit(entry.key, entry.value);
        }
    }

private:
    using Entries = std::vector<Entry, ArenaAllocator<Entry>>;

    [[nodiscard]] std::size_t wrapped(std::size_t at) const { return at & (entries_.size() - 1); }
    [[nodiscard]] std::size_t home_of(std::uint64_t key) const {
        return (key * 0x9E3779B97F4A7C15U) >> (1 + std::countl_zero(entries_.size()));
    }
    [[nodiscard]] std::size_t position_of(std::uint64_t key) const {
        std::size_t at = home_of(key);
        while (entries_[at].key != key && entries_[at].key != 0) at = wrapped(at + 1);
        return at;
    }
    RARELY_CALLED void grow() {
        for (Entry& entry : std::exchange(entries_, Entries(2 * entries_.size()))) {
            if (entry.key != 0) entries_[position_of(entry.key)] = std::move(entry);
        }
    }

    Entries entries_ = Entries(16);
    std::size_t size_ = 0;
};

}  // namespace cuwhy::tracer
