#include "base/program.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/file_tree.hpp"
#include "base/ranges.hpp"
#include "base/spawn.hpp"

namespace cuwhy {
namespace {

constexpr std::array relayed{SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,  SIGUSR1, SIGUSR2,
                             SIGALRM, SIGXCPU, SIGURG,  SIGWINCH, SIGPWR,  SIGABRT};

int take_signal(const sigset_t& signals, double seconds, siginfo_t* sender = nullptr) {
    constexpr double nanoseconds = 1e9;
    const auto whole = static_cast<time_t>(seconds);
    const timespec time{whole, static_cast<long>((seconds - static_cast<double>(whole)) * nanoseconds)};
    return std::max(sigtimedwait(&signals, sender, &time), 0);
}

sigset_t only(int signal) {
    sigset_t set{};
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

/// The other end of a pipe must notice when the program closes it.
void let_go_of_inherited(const std::vector<int>& kept) {
    const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
    for (const auto& name : list_folder("/proc/self/fd").value_or(Strings{})) {
        // Our own are all close-on-exec.
        const int descriptor = parse_number(name).value_or(-1);
        if (nothing && !holds(kept, descriptor) && fcntl(descriptor, F_GETFD) == 0) dup2(nothing.get(), descriptor);
    }
}

/// A terminal, `timeout` and Slurm signal the program as well as us, and `kill` only us. No signal says which it was,
/// so a bystander in the same group and cgroup is asked whether it got one too.
[[noreturn]] void be_witness(int line, const std::function<void()>& clean_up) {
    constexpr double sender_needs_seconds = 0.05;
    sigset_t all{};
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    let_go_of_inherited({});
    // Under our name, `pkill cuwhy` would reach it too.
    prctl(PR_SET_NAME, "signal-witness");
    std::memset(program_invocation_name, 0, FileTree().read("/proc/self/cmdline").value_or("").size());
    for (char signal = 0; read(line, &signal, 1) == 1;) {
        const char got = take_signal(only(signal), sender_needs_seconds) == signal ? 1 : 0;
        send(line, &got, 1, MSG_NOSIGNAL);
    }
    clean_up();
    _exit(0);
}

Result<std::array<Descriptor, 2>> make_line() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        return failure("cannot make a socket: " + system_message(errno));
    return std::array{Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace

Program::Program() : watched_(only(SIGCHLD)), earlier_child_handler_(std::signal(SIGCHLD, SIG_DFL)) {
    for (const int signal : relayed) sigaddset(&watched_, signal);
    for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) sigaddset(&watched_, signal);
    sigprocmask(SIG_BLOCK, &watched_, &earlier_mask_);
}

Program::~Program() {
    for (const pid_t child : {witness_, wait_status_ ? 0 : pid_}) {
        if (child > 0 && kill(child, SIGKILL) == 0) waitpid(child, nullptr, 0);
    }
    // What is still pending was meant for the program.
    while (take_signal(watched_, 0) != 0) {
    }
    sigprocmask(SIG_SETMASK, &earlier_mask_, nullptr);
}

Result<> Program::start(Strings command, Strings environment, const std::function<void()>& clean_up) {
    return start_witness(clean_up).and_then([&] { return execute(command, environment); });
}

Result<> Program::start_witness(const std::function<void()>& clean_up) {
    auto line = make_line();
    if (!line) return failure(line.error());
    witness_ = fork();
    if (witness_ < 0) return failure("cannot start a process: " + system_message(errno));
    if (witness_ == 0) {
        line->front() = {};
        be_witness(line->back().get(), clean_up);
    }
    witness_line_ = std::move(line->front());
    return {};
}

Result<> Program::execute(Strings& command, Strings& environment) {
    auto line = make_line();
    if (!line) return failure(line.error());
    const auto words = c_strings(command);
    const auto variables = c_strings(environment);
    pid_ = fork();
    if (pid_ < 0) return failure("cannot start a process: " + system_message(errno));
    int error = 0;
    if (pid_ == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);  // the one signal that cannot be passed on
        std::signal(SIGCHLD, earlier_child_handler_);
        sigprocmask(SIG_SETMASK, &earlier_mask_, nullptr);
        execvpe(words[0], words.data(), variables.data());
        error = errno;
        send(line->back().get(), &error, sizeof error, MSG_NOSIGNAL);
        _exit(exit_code_for_exec(error));
    }
    line->back() = {};
    if (read(line->front().get(), &error, sizeof error) == sizeof error) return system_failure(command[0], error);
    return {};
}

bool Program::witness_got(int signal) const {
    constexpr int patience_ms = 1000;
    char byte = static_cast<char>(signal);
    pollfd answer{witness_line_.get(), POLLIN, 0};
    return send(answer.fd, &byte, 1, MSG_NOSIGNAL) == 1 && poll(&answer, 1, patience_ms) == 1 &&
           read(answer.fd, &byte, 1) == 1 && byte == 1;
}

void Program::leave_streams() {
    let_go_of_inherited({STDERR_FILENO});
}

int Program::wait(double seconds) {
    siginfo_t sender{};
    const int signal = take_signal(watched_, seconds, &sender);
    const bool is_relayed = signal != 0 && signal != SIGCHLD;
    if (is_relayed) {
        const bool has_it = witness_got(signal) && getpgid(pid_) == getpgrp();
        // A program that signals its parent means ours. That is 0 across a PID namespace, and 0 means our whole group.
        const pid_t target = sender.si_code == SI_USER && sender.si_pid == pid_ ? getppid() : pid_;
        if (!has_it && target > 0) kill(target, signal);
    }
    if (int status = 0; waitpid(pid_, &status, WNOHANG) == pid_) wait_status_ = status;
    return is_relayed ? signal : 0;
}

int exit_code_for_exec(int error) {
    return error == ENOENT ? 127 : 126;
}

void die_of(int signal) {
    prctl(PR_SET_DUMPABLE, 0);  // a core of ours would replace the program's
    std::signal(signal, SIG_DFL);
    const sigset_t set = only(signal);
    sigprocmask(SIG_UNBLOCK, &set, nullptr);
    raise(signal);
    _exit(128 + signal);  // pid 1 is immune
}

}  // namespace cuwhy
