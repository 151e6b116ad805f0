#pragma once

#include <chrono>

namespace cuwhy {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

inline Deadline after_seconds(double seconds) {
    return Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

inline double seconds_between(Clock::time_point start, Clock::time_point end) {
    return std::chrono::duration<double>(end - start).count();
}

/// Seconds since 1970, for comparing between processes and machines.
inline double wall_clock() {
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace cuwhy
