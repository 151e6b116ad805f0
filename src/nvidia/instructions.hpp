#pragma once

#include <cstdint>
#include <optional>

namespace cuwhy::nvidia {

/// An instruction that reads or writes the GPU's memory.
struct MemoryInstruction {
    static constexpr unsigned no_register = 255;
    static constexpr unsigned always = 7;

    bool writes = false;
    unsigned address_register = no_register;  ///< the first of two; none if the address is not in a thread's own
    std::int32_t offset = 0;
    unsigned first_result = 0;
    unsigned results = 0;  ///< how many registers it overwrites
    unsigned predicate = always;
    bool is_negated = false;
};

/// From the two words of an instruction of Volta or later. NVIDIA does not publish this encoding, so a test holds it to
/// what nvdisasm says of instructions for each generation. Nothing for any other instruction.
std::optional<MemoryInstruction> decode_memory_instruction(std::uint64_t low, std::uint64_t high);

}  // namespace cuwhy::nvidia
