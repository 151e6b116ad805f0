#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "facts/event.hpp"

namespace cuwhy {

/// What a GPU's core dump tells of the fault that caused it.
struct CoreDump {
    enum class Fault : std::uint8_t { other, address, assertion };
    enum class Access : std::uint8_t { unknown, read, write };

    /// One that carried out the faulting instruction. A load may have overwritten either half of its own address.
    struct Thread {
        std::array<std::uint32_t, 3> block{};
        std::array<std::uint32_t, 3> index{};
        std::optional<std::uint32_t> low_half{};
        std::optional<std::uint32_t> high_half{};
    };

    Fault fault = Fault::other;
    Access access = Access::unknown;
    std::string symbol{};
    std::optional<Location> line{};
    std::vector<Thread> threads{};  ///< none if they had ended, which a write does not keep them from
};

}  // namespace cuwhy
