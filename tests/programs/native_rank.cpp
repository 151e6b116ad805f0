// A rank that is no Python program. It prints "warm", and then does what its argument says.
// With "forbids-ptrace" it instead runs a command that may read no other process's memory.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <mutex>
#include <string_view>

namespace {

[[gnu::noinline]] int lock_twice() {
    static std::mutex mutex;
    mutex.lock();
    mutex.lock();  // guilty: locks
    return std::puts("unlocked");
}

/// A stop would make this call fail with EINTR.
[[gnu::noinline]] int await_events() {
    epoll_event event{};
    epoll_wait(epoll_create1(0), &event, 1, -1);
    return std::puts("interrupted");
}

[[gnu::noinline]] int count_slowly() {
    for (int step = 0; step < 100000; ++step) usleep(20000);
    return 0;
}

int run_without_ptrace(char** command) {
    auto filter = std::to_array<sock_filter>(
        {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 2, 0),
         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 1, 0), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)});
    const sock_fprog program{filter.size(), filter.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
    return execv(command[0], command);
}

}  // namespace

int main(int /*count*/, char** arguments) {
    const std::string_view kind = arguments[1];
    if (kind == "forbids-ptrace") return run_without_ptrace(arguments + 2);
    std::setvbuf(stdout, nullptr, _IONBF, 0);
    std::fputs("warm\n", stdout);
    if (kind == "locks") return lock_twice();
    return kind == "counts" ? count_slowly() : await_events();
}
