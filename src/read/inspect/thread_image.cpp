#include "read/inspect/thread_image.hpp"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/clock.hpp"

namespace cuwhy::live {
namespace {

std::string stack_from(AddressSpace& space, Address stack_pointer) {
    constexpr Address most_bytes = Address{256} * 1024;
    return space.code().copy(stack_pointer, most_bytes).value_or("");
}

std::optional<Registers> registers_of(int thread) {
#if defined(__x86_64__)
    user_regs_struct raw{};
#else
    std::array<Address, 34> raw{};  // x0 to x30, sp, pc and the flags
#endif
    iovec buffer{&raw, sizeof raw};
    if (ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &buffer) != 0 || buffer.iov_len != sizeof raw)
        return std::nullopt;
#if defined(__x86_64__)
    return Registers{raw.rip,
                     {raw.rax, raw.rdx, raw.rcx, raw.rbx, raw.rsi, raw.rdi, raw.rbp, raw.rsp, raw.r8, raw.r9, raw.r10,
                      raw.r11, raw.r12, raw.r13, raw.r14, raw.r15}};
#else
    Registers registers{raw[32]};
    std::copy_n(raw.begin(), registers.values.size(), registers.values.begin());
    return registers;
#endif
}

/// The kernel's timer sends SIGKILL, which also ends a process that is stopped.
class DeathTimer {
public:
    DeathTimer() {
        constexpr itimerspec limit{.it_interval = {}, .it_value = {.tv_sec = 3, .tv_nsec = 0}};
        sigevent event{};
        event.sigev_notify = SIGEV_SIGNAL;
        event.sigev_signo = SIGKILL;
        // glibc 2.17 keeps these calls in librt.
        if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &id_) == 0)
            syscall(SYS_timer_settime, id_, 0, &limit, nullptr);
    }
    DeathTimer(const DeathTimer&) = delete;
    DeathTimer(DeathTimer&&) = delete;
    DeathTimer& operator=(const DeathTimer&) = delete;
    DeathTimer& operator=(DeathTimer&&) = delete;
    ~DeathTimer() { syscall(SYS_timer_delete, id_); }

private:
    int id_ = -1;
};

/// The signal that the thread was about to take, or 0. None if it does not stop.
std::optional<int> await_stop(int thread) {
    constexpr int event_stop = 128;  // PTRACE_EVENT_STOP, which glibc 2.17 lacks
    const Deadline deadline = after_seconds(0.5);
    for (; Clock::now() < deadline; std::this_thread::sleep_for(std::chrono::microseconds(50))) {
        siginfo_t stop{};
        // Unlike a wait, this leaves the signal with the thread if we die.
        if (ptrace(PTRACE_GETSIGINFO, thread, nullptr, &stop) == 0)
            return stop.si_code >> 8 == event_stop ? 0 : stop.si_signo;
    }
    return std::nullopt;
}

}  // namespace

ThreadImage image_at(AddressSpace& space, Address stack_pointer, Address instruction) {
    ThreadImage image{{instruction}, stack_from(space, stack_pointer)};
    image.registers.values[Registers::stack_pointer] = stack_pointer;
    return image;
}

std::optional<ThreadImage> image_by_stopping(AddressSpace& space, int thread, bool dies_if_late) {
    std::optional<DeathTimer> timer;
    if (dies_if_late) timer.emplace();
    std::optional<ThreadImage> image;
    // One that is stuck in a driver does not stop, and so cannot be detached. It is let go when its tracer ends.
    std::thread tracer([&] {
        if (ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0) return;
        ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
        const auto signal = await_stop(thread);
        if (const auto registers = signal ? registers_of(thread) : std::nullopt)
            image = {*registers, stack_from(space, *registers->values[Registers::stack_pointer])};
        if (signal) ptrace(PTRACE_DETACH, thread, nullptr, static_cast<std::intptr_t>(*signal));
    });
    tracer.join();
    return image;
}

}  // namespace cuwhy::live
