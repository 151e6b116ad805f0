#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "tracer/hot_path.hpp"

namespace cuwhy::tracer {

/// For sections of a few instructions that are entered on every launch, where a pthread mutex costs more than they do.
class BriefLock {
public:
    void lock() {
        if (is_held_.exchange(true, std::memory_order_acquire)) wait();
    }
    void unlock() { is_held_.store(false, std::memory_order_release); }

private:
    RARELY_CALLED void wait() {
        constexpr int yields_before_sleeping = 100;
        for (int tries = 0; is_held_.exchange(true, std::memory_order_acquire);
             tries += tries < yields_before_sleeping ? 1 : 0) {
            // Yielding gives nothing to a holder of lower priority.
            tries < yields_before_sleeping ? std::this_thread::yield()
                                           : std::this_thread::sleep_for(std::chrono::microseconds(50));
        }
    }

    std::atomic<bool> is_held_ = false;
};

}  // namespace cuwhy::tracer
