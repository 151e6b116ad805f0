#include "nvidia/instructions.hpp"

#include <algorithm>
#include <array>

namespace cuwhy::nvidia {
namespace {

enum class Form : std::uint8_t { load, load_to_shared, store, atomic };

constexpr auto opcodes = std::to_array<std::pair<unsigned, Form>>({
    {0x180, Form::load},            // LD
    {0x181, Form::load},            // LDG
    {0x1AE, Form::load_to_shared},  // LDGSTS
    {0x185, Form::store},           // ST
    {0x186, Form::store},           // STG
    {0x18E, Form::store},           // RED
    {0x1A6, Form::store},           // REDG
    {0x18A, Form::atomic},          // ATOM
    {0x1A3, Form::atomic},          // ATOMG of floats
    {0x1A8, Form::atomic},          // ATOMG
    {0x1A9, Form::atomic},          // ATOMG.CAS
});

unsigned bits(std::uint64_t word, unsigned first, unsigned count) {
    return static_cast<unsigned>(word >> first) & ((1U << count) - 1);
}

std::int32_t signed_bits(std::uint64_t word, unsigned first, unsigned count) {
    return static_cast<std::int32_t>(bits(word, first, count) << (32 - count)) >> (32 - count);
}

std::int32_t offset_in(std::uint64_t low, Form form) {
    constexpr unsigned generic_store_before_ampere = 0x385;
    if (form == Form::load_to_shared) return signed_bits(low, 32, 12);
    if (bits(low, 0, 12) == generic_store_before_ampere) return signed_bits(low, 32, 24);
    return signed_bits(low, 40, form == Form::atomic ? 23 : 24);
}

}  // namespace

std::optional<MemoryInstruction> decode_memory_instruction(std::uint64_t low, std::uint64_t high) {
    const auto* known = std::ranges::find(opcodes, bits(low, 0, 9), &std::pair<unsigned, Form>::first);
    if (known == opcodes.end()) return std::nullopt;
    const Form form = known->second;
    constexpr std::array<unsigned, 8> registers_by_width{1, 1, 1, 1, 1, 2, 4, 8};
    const bool is_global = known->first == 0x181 || known->first == 0x186;
    const bool adds_uniform_register = is_global && bits(high, 27, 1) != 0 && bits(high, 12, 1) == 0;
    return MemoryInstruction{
        .writes = form == Form::store || form == Form::atomic,
        .address_register = adds_uniform_register ? MemoryInstruction::no_register : bits(low, 24, 8),
        .offset = offset_in(low, form),
        .first_result = bits(low, 16, 8),
        .results = form == Form::load     ? registers_by_width.at(bits(high, 9, 3))
                   : form == Form::atomic ? 2
                                          : 0,
        .predicate = bits(low, 12, 3),
        .is_negated = bits(low, 15, 1) != 0};
}

}  // namespace cuwhy::nvidia
