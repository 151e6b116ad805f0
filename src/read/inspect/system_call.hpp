#pragma once

#include <array>

#include "facts/inspection.hpp"
#include "read/inspect/address_space.hpp"

namespace cuwhy::live {

/// /proc/PID/task/TID/syscall of a thread that is off the CPU.
struct SystemCall {
    long number = -1;
    std::array<Address, 6> arguments{};
    Address stack_pointer = 0;
    Address instruction = 0;

    /// Whether the kernel goes on with it unnoticed after a stop. Some others, such as epoll_wait, fail with EINTR.
    [[nodiscard]] bool survives_a_stop() const;
    /// After a stop, a call with a time limit goes on under another number.
    [[nodiscard]] bool was_taken_up_again() const;
};

/// None while it runs, and without the right to trace it.
std::optional<SystemCall> system_call_of(int pid, int thread);

/// Without the call, it goes by the name of the kernel's function in which the thread sleeps.
Blockage blockage_of(int pid, int thread, const std::optional<SystemCall>& call);

}  // namespace cuwhy::live
