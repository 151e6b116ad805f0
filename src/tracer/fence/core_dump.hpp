#pragma once

#include <condition_variable>
#include <string>

#include "tracer/process.hpp"

namespace cuwhy::tracer {

/// The driver's small core dump, which alone tells the instruction and the thread that faulted. It comes through a
/// pipe, since the moment at which the driver opens that is the only one at which the GPU is known to stand still.
class CoreDump {
public:
    /// Once the driver has started. It does nothing with a driver that could not be kept from aborting the program.
    void arm(Process& process, const Driver& driver);
    [[nodiscard]] bool is_armed() const { return is_armed_; }
    [[nodiscard]] bool has_begun() const { return has_begun_.load(std::memory_order_acquire); }
    /// Until it is whole. For a kernel that fills the GPU, that takes the driver a minute or so.
    void await();
    /// Waits for it, and returns its file's name; empty if there is none. Each is given out once.
    std::string claim();

private:
    void receive(Process& process, const std::string& pipe);

    std::atomic<bool> is_armed_ = false;
    std::atomic<bool> has_begun_ = false;
    std::mutex mutex_;
    std::condition_variable ended_;
    std::optional<std::string> name_;
};

}  // namespace cuwhy::tracer
