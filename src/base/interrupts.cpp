#include "base/interrupts.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <array>

namespace cuwhy {

HeldSignals::HeldSignals() {
    sigset_t all{};
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &earlier_mask_);
}

HeldSignals::~HeldSignals() {
    sigprocmask(SIG_SETMASK, &earlier_mask_, nullptr);
}

Sweeper::Sweeper(const std::function<void()>& clean_up) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
    const Descriptor far_end(ends[0]);
    line_ = Descriptor(ends[1]);
    const HeldSignals held;  // in the helper, for good
    helper_ = fork();
    if (helper_ != 0) return;
    setpgid(0, 0);
    line_ = {};
    if (char byte = 0; read(far_end.get(), &byte, 1) == 0) clean_up();
    _exit(0);
}

Sweeper::~Sweeper() {
    if (helper_ > 0 && kill(helper_, SIGKILL) == 0) waitpid(helper_, nullptr, 0);
}

}  // namespace cuwhy
