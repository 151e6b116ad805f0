#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <optional>

#include "base/descriptor.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace cuwhy {

/// The user's command, run as if we were not in between: same streams, terminal, process group and signals.
class Program {
public:
    /// From here on, signals are kept for the program and do not end us.
    Program();
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;
    Program(Program&&) = delete;
    Program& operator=(Program&&) = delete;
    ~Program();

    /// A failure to execute it has the errno. `clean_up` is run by a helper process if we are killed.
    Result<> start(Strings command, Strings environment, const std::function<void()>& clean_up);
    /// Gives up every descriptor that the program inherited too, but for standard error.
    static void leave_streams();
    /// Returns when it has ended, the time is up or a signal has come; that signal, which it has got too, or 0.
    int wait(double seconds);
    [[nodiscard]] pid_t pid() const { return pid_; }
    [[nodiscard]] std::optional<int> wait_status() const { return wait_status_; }

private:
    Result<> start_witness(const std::function<void()>& clean_up);
    Result<> execute(Strings& command, Strings& environment);
    [[nodiscard]] bool witness_got(int signal) const;

    sigset_t watched_{};
    sigset_t earlier_mask_{};
    sighandler_t earlier_child_handler_;
    pid_t pid_ = 0;
    pid_t witness_ = 0;
    Descriptor witness_line_;
    std::optional<int> wait_status_;
};

/// As `env` and the shells have it: 127 if there is no such command, 126 if it cannot be run.
int exit_code_for_exec(int error);
/// Ends this process by that signal, so that our caller sees what it would have seen of the program.
[[noreturn]] void die_of(int signal);

}  // namespace cuwhy
