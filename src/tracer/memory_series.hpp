#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "tracer/hot_path.hpp"

namespace cuwhy::tracer {

/// The most that an allocator held in each step of a run. When the steps run out, each two become one, so it takes the
/// same room however long the run is, and keeps every peak. Times are in milliseconds since 1970.
struct MemorySeries {
    static constexpr std::uint64_t shortest_step = 4;  ///< the coarse clock's usual tick

    std::int64_t start;
    std::size_t doublings;
    std::size_t used;
    std::uint64_t held;  ///< since the latest change
    std::array<std::uint64_t, 128> highest;

    void note(std::int64_t time, std::uint64_t bytes) {
        const auto ticks = static_cast<std::uint64_t>(std::max(time, start) - start) / shortest_step;
        // If the clock was set back, the latest step goes on.
        if (ticks >> doublings >= used) extend_to(ticks);
        highest[used - 1] = std::max(highest[used - 1], bytes);
        held = bytes;
    }

    [[nodiscard]] double step_seconds() const { return static_cast<double>(shortest_step << doublings) / 1000; }
    [[nodiscard]] bool is_sound() const { return start > 0 && doublings < 48 && used <= highest.size(); }

private:
    RARELY_CALLED void extend_to(std::uint64_t ticks) {
        for (; ticks >> doublings >= highest.size(); ++doublings) {
            std::ranges::fill(std::span(highest).subspan(used), held);
            used = highest.size() / 2;
            for (std::size_t at = 0; at < used; ++at) highest[at] = std::max(highest[2 * at], highest[(2 * at) + 1]);
        }
        for (; used <= ticks >> doublings; ++used) highest[used] = held;
    }
};

}  // namespace cuwhy::tracer
