#pragma once

#include <algorithm>
#include <array>

#include "tracer/record.hpp"

/// The roles in `calls.def`, worked out at compile time, since they are needed on every launch.
namespace cuwhy::tracer {

/// The kind of object that a role uses.
constexpr ObjectKind kind_of(char role) {
    constexpr std::string_view letters = "-CMKSEGD";
    const auto position = letters.find(role == 'R' ? 'D' : role);
    return position == std::string_view::npos ? ObjectKind::none : static_cast<ObjectKind>(position);
}
static_assert(kind_of('C') == ObjectKind::context && kind_of('S') == ObjectKind::stream &&
              kind_of('R') == ObjectKind::memory);

struct Positions {
    static constexpr std::uint8_t none = 0xFF;
    struct Use {
        ObjectKind kind;
        std::uint8_t position;
    };

    std::uint8_t stream = none;
    std::uint8_t count = none;
    std::uint8_t element_bytes = 1;
    std::uint8_t used = 0;
    std::array<Use, 5> uses{};
};

inline constexpr auto positions = [] {
    std::array<Positions, calls.size()> all{};
    std::ranges::transform(calls, all.begin(), [](const Call& call) {
        Positions found;
        std::uint8_t at = 0;
        for (const char role : call.roles) {
            if (role == 'S') found.stream = at;
            if (role == 'n' || role == '2' || role == '4') found.count = at;
            if (role == '2' || role == '4') found.element_bytes = static_cast<std::uint8_t>(role - '0');
            if (kind_of(role) != ObjectKind::none) found.uses.at(found.used++) = {kind_of(role), at};
            ++at;
        }
        return found;
    });
    return all;
}();

}  // namespace cuwhy::tracer
