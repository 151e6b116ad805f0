#include "base/child.hpp"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <vector>

#include "base/files.hpp"
#include "base/start_up.hpp"

namespace cuwhy {
namespace {

constexpr int message_descriptor = 3;
constexpr int lifeline_descriptor = 4;

constexpr std::size_t longest_message = 16 * mebibyte;
constexpr int could_not_start = 125;

struct Pipe {
    Descriptor reader;
    Descriptor writer;
};

Result<Pipe> make_pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return system_failure("cannot make a pipe", errno);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    return Pipe{Descriptor(ends[0]), Descriptor(ends[1])};
}

/// What the pipe holds now, in a bounded amount so that an endless writer cannot keep us. Closes it at its end.
std::string drain(Descriptor& pipe) {
    std::string bytes;
    std::array<char, 16384> buffer{};
    while (pipe && bytes.size() < mebibyte) {
        const ssize_t got = read(pipe.get(), buffer.data(), buffer.size());
        if (got == 0) pipe = {};
        if (got <= 0) break;
        bytes.append(buffer.data(), static_cast<std::size_t>(got));
    }
    return bytes;
}

void keep_only_own_descriptors(int messages, int output, int lifeline) {
    // Moved clear first: if our caller closed a standard stream, a pipe may have taken its number.
    messages = fcntl(messages, F_DUPFD, lifeline_descriptor + 1);
    output = fcntl(output, F_DUPFD, lifeline_descriptor + 1);
    lifeline = fcntl(lifeline, F_DUPFD, lifeline_descriptor + 1);
    const int nothing = open("/dev/null", O_RDONLY);
    if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0) close(STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    dup2(messages, message_descriptor);
    fcntl(message_descriptor, F_SETFD, FD_CLOEXEC);
    dup2(lifeline, lifeline_descriptor);

    int highest = 1023;
    for (const auto& name : list_folder("/proc/self/fd").value_or(Strings{})) {
        highest = std::max(highest, parse_number(name).value_or(0));
    }
    for (int descriptor = lifeline_descriptor + 1; descriptor <= highest; ++descriptor) close(descriptor);
}

void forbid_core_file() {
    // The kernel pipes a core to its handler whatever the limit is, unless that is exactly 1.
    const rlimit one{1, 1};
    setrlimit(RLIMIT_CORE, &one);
}

bool become(uid_t user) {
    return setgroups(0, nullptr) == 0 && setgid(user) == 0 && setuid(user) == 0 &&
           prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

/// However the parent dies, its end of the lifeline closes, and the kernel tells our whole group of that by SIGKILL.
void end_group_with_parent() {
    fcntl(lifeline_descriptor, F_SETOWN, -getpid());
    if (fcntl(lifeline_descriptor, F_SETSIG, SIGKILL) == 0) fcntl(lifeline_descriptor, F_SETFL, O_ASYNC);
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // for a program that closes the descriptors it does not know
}

[[noreturn]] void run_child(const Child::Body& body, std::optional<uid_t> user, pid_t parent) noexcept {
    setpgid(0, 0);
    drop_signal_handlers();
    forbid_core_file();
    if (user && !become(*user)) {
        std::perror("cannot give up root");
        _exit(could_not_start);
    }
    end_group_with_parent();  // after the change of user, which would undo part of it
    if (getppid() != parent) _exit(could_not_start);
    body(message_descriptor);
    std::fflush(nullptr);
    _exit(0);
}

}  // namespace

Result<std::unique_ptr<Child>> Child::start(const Body& body, std::optional<uid_t> user) {
    auto messages = make_pipe();
    if (!messages) return failure(messages.error());
    auto output = make_pipe();
    if (!output) return failure(output.error());
    auto lifeline = make_pipe();
    if (!lifeline) return failure(lifeline.error());

    std::signal(SIGCHLD, SIG_DFL);  // if inherited as ignored, exit statuses would be lost
    const pid_t parent = getpid();
    const pid_t pid = fork();
    if (pid < 0) return system_failure("cannot start a process", errno);
    if (pid == 0) {
        keep_only_own_descriptors(messages->writer.get(), output->writer.get(), lifeline->reader.get());
        run_child(body, user, parent);
    }
    setpgid(pid, pid);
    return std::make_unique<Child>(pid, std::move(messages->reader), std::move(output->reader),
                                   std::move(lifeline->writer));
}

Child::Child(pid_t pid, Descriptor messages, Descriptor output, Descriptor lifeline)
    : pid_(pid), message_pipe_(std::move(messages)), output_pipe_(std::move(output)), lifeline_(std::move(lifeline)) {}

Child::~Child() {
    if (!running()) return;
    stop();
    const Deadline give_up = after_seconds(0.02);
    while (waitpid(pid_, nullptr, WNOHANG) == 0 && Clock::now() < give_up) poll(nullptr, 0, 1);
}

void Child::stop() const {
    if (!running()) return;
    kill(-pid_, SIGKILL);
    kill(pid_, SIGKILL);
}

void Child::update() {
    if (!running()) return;
    siginfo_t ended{};
    if (waitid(P_PID, static_cast<id_t>(pid_), &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid != 0) {
        kill(-pid_, SIGKILL);  // what it left behind; unreaped, it still owns the group's number
        int status = 0;
        waitpid(pid_, &status, 0);
        wait_status_ = status;
    }
    last_seen_ = Clock::now();

    output_ += drain(output_pipe_);
    if (output_.size() > kept_output_) output_.erase(0, output_.size() - kept_output_);

    unfinished_message_ += drain(message_pipe_);
    if (const auto end = unfinished_message_.rfind('\n'); end != std::string::npos) {
        last_message_ = split(std::string_view(unfinished_message_).substr(0, end), '\n').back();
        unfinished_message_.erase(0, end + 1);
        last_heard_ = last_seen_;
    }
    if (unfinished_message_.size() > longest_message) unfinished_message_.clear();
}

void Child::wait(std::span<Child* const> children, Deadline deadline, const std::function<bool()>& done) {
    while (true) {
        std::vector<pollfd> pipes;
        int pause_ms = 20;  // a grandchild may keep the pipes open after the child's end
        for (Child* child : children) {
            child->update();
            if (!child->running()) continue;
            pipes.push_back({child->message_pipe_.get(), POLLIN, 0});
            pipes.push_back({child->output_pipe_.get(), POLLIN, 0});
            if (!child->message_pipe_) pause_ms = 1;  // it is about to end
        }
        const auto left_ms = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
        if (pipes.empty() || left_ms <= 0 || done()) return;
        poll(pipes.data(), pipes.size(), static_cast<int>(std::min<std::int64_t>(pause_ms, left_ms)));
    }
}

}  // namespace cuwhy
