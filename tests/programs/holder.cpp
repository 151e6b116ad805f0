// Holds a GPU, real or simulated, in the ways that leftovers do. It takes steps as arguments, prints the pids of the
// processes that remain, and those wait until their standard input closes or they are killed.
//   init        start CUDA without making a context
//   context     make a context on CUDA device 0; exits with CUDA's error if it cannot
//   allocate    take 4 GiB
//   watch       open every GPU through NVML
//   fork        add a child
//   detach      add a grandchild in its own session, whose parent ends
//   exit        end this process, leaving those that were added
//   become-child  go on in a child, and end the parent
//   thread      end this process's first thread and go on in another
//   close       close the descriptors, keeping the mappings
//   stubborn    ignore SIGTERM
//   linger      wait two minutes instead of for standard input
//   no-kcmp     forbid that system call, as containers do
//   run ...     run the rest as a command, in a child, and end when that does
//   name=NAME   take this name
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#include "nvidia/cuda_abi.hpp"
#include "nvidia/nvml_abi.hpp"

namespace {

namespace cu = cuwhy::nvidia::cu;
namespace nvml = cuwhy::nvidia::nvml;

template <typename... Parameters>
void call(const char* library, cuwhy::nvidia::Symbol<int(Parameters...)> symbol,
          std::type_identity_t<Parameters>... arguments) {
    auto* function = reinterpret_cast<int (*)(Parameters...)>(dlsym(dlopen(library, RTLD_LAZY), symbol.name));
    const int code = function == nullptr ? 1 : function(arguments...);
    if (code == 0) return;
    std::fprintf(stderr, "%s returned %d\n", symbol.name, code);
    _exit(code);
}

void use_gpu(const std::string& step) {
    if (step == "init") {
        call("libcuda.so.1", cu::init, 0);
    } else if (step == "context") {
        cu::Handle context = nullptr;
        call("libcuda.so.1", cu::init, 0);
        call("libcuda.so.1", cu::primary_context_retain, &context, 0);
        call("libcuda.so.1", cu::context_set_current, context);
    } else if (step == "allocate") {
        cu::DevicePointer memory = 0;
        call("libcuda.so.1", cu::memory_allocate, &memory, std::size_t{4} << 30U);
    } else if (step == "watch") {
        unsigned count = 0;
        call("libnvidia-ml.so.1", nvml::init);
        call("libnvidia-ml.so.1", nvml::device_count, &count);
        for (nvml::Device device = nullptr; count > 0;)
            call("libnvidia-ml.so.1", nvml::device_by_index, --count, &device);
    }
}

/// Closing standard output tells the test that this process is ready.
[[noreturn]] void remain(bool linger) {
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    close(STDOUT_FILENO);
    if (linger) sleep(120);
    for (char byte = 0; read(STDIN_FILENO, &byte, 1) > 0;) {
    }
    _exit(0);
}

void detach_grandchild(bool linger) {
    if (fork() == 0) {
        if (setsid() > 0 && fork() == 0) remain(linger);
        _exit(0);
    }
    wait(nullptr);
}

void forbid_kcmp() {
    auto rules = std::to_array<sock_filter>({
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_kcmp, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    });
    const sock_fprog filter{rules.size(), rules.data()};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        _exit(1);
}

[[noreturn]] void run_command(char** command) {
    if (fork() == 0) execv(command[0], command);
    wait(nullptr);
    _exit(0);
}

}  // namespace

int main(int argc, char** argv) {
    bool linger = false;
    for (int at = 1; at < argc; ++at) {
        const std::string step = argv[at];
        if (step == "run") run_command(argv + at + 1);
        use_gpu(step);
        if (step == "no-kcmp") forbid_kcmp();
        if (step == "linger") linger = true;
        if (step == "stubborn") std::signal(SIGTERM, SIG_IGN);
        if (step.starts_with("name=")) prctl(PR_SET_NAME, step.c_str() + 5);
        if (step == "fork" && fork() == 0) remain(linger);
        if (step == "detach") detach_grandchild(linger);
        if (step == "exit") _exit(0);
        if (step == "become-child" && fork() != 0) _exit(0);
        for (int descriptor = 3; step == "close" && descriptor < 1024; ++descriptor) close(descriptor);
        if (step == "thread") {
            std::thread(remain, linger).detach();
            syscall(SYS_exit, 0);  // pthread_exit would unwind, and so need the shared libgcc
        }
    }
    remain(linger);
}
