#pragma once

#include "analysis/finding.hpp"
#include "facts/trace.hpp"

/// What a process's GPU memory is for, by the lines that asked for it.
namespace cuwhy {

enum class Purpose : std::uint8_t { other, weights, gradients, optimizer_state, activations, piling_up, pool };

struct Holding {
    std::optional<Location> location;
    std::string place;  ///< in words
    Purpose purpose = Purpose::other;
    std::string pool{};  ///< whose it is
    std::uint64_t bytes = 0;
    std::uint64_t count = 0;
    double oldest_seconds = 0;
    bool is_tensors = false;
};

Purpose purpose_of(const Stack& place);
/// One for each of the user's lines and purposes, the largest first. PyTorch's own blocks are left out, as its tensors
/// stand for them.
std::vector<Holding> holdings_of(const MemoryHolders& holders);
std::uint64_t bytes_for(const std::vector<Holding>& holdings, Purpose purpose);
/// "59 tensors that pile up, the oldest 3 s old".
std::string describe_contents(const Holding& holding);
/// The table's rows.
std::vector<Evidence> describe_holdings(const MemoryHolders& holders, const std::vector<Holding>& holdings);

}  // namespace cuwhy
