#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "base/result.hpp"

namespace cuwhy {

/// A function running in a forked process, which may crash, exit or hang without harm to this one.
///
/// The child shares no descriptor with our caller, leaves no core file and dies with us, as does its process group.
/// Nothing here waits for it without a deadline, since a process stuck in a driver outlives SIGKILL. Start one only
/// while single-threaded.
class Child {
public:
    /// The body writes lines to the descriptor it is given; only the latest is kept.
    using Body = std::function<void(int messages)>;

    /// With `user`, the child takes that uid and gid first, and does not run if it cannot.
    static Result<std::unique_ptr<Child>> start(const Body& body, std::optional<uid_t> user = std::nullopt);

    Child(pid_t pid, Descriptor messages, Descriptor output, Descriptor lifeline);
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    Child(Child&&) = delete;
    Child& operator=(Child&&) = delete;
    ~Child();

    /// Reads from all of `children` until `done` holds, all have ended or the deadline passes.
    static void wait(std::span<Child* const> children, Deadline deadline, const std::function<bool()>& done);

    /// Sends SIGKILL to its group, and does not wait.
    void stop() const;

    [[nodiscard]] bool running() const { return !wait_status_; }
    [[nodiscard]] std::optional<int> wait_status() const { return wait_status_; }
    [[nodiscard]] const std::string& last_message() const { return last_message_; }
    /// The end of what it wrote to its standard output and error.
    [[nodiscard]] const std::string& output() const { return output_; }
    void keep_output(std::size_t bytes) { kept_output_ = bytes; }
    [[nodiscard]] double seconds_run() const { return seconds_between(started_, last_seen_); }
    [[nodiscard]] double seconds_silent() const { return seconds_between(last_heard_, last_seen_); }

private:
    void update();

    pid_t pid_;
    Descriptor message_pipe_;
    Descriptor output_pipe_;
    Descriptor lifeline_;
    std::string unfinished_message_;
    std::string last_message_;
    std::string output_;
    std::size_t kept_output_ = 4096;
    std::optional<int> wait_status_;
    Clock::time_point started_ = Clock::now();
    Clock::time_point last_heard_ = started_;
    Clock::time_point last_seen_ = started_;
};

}  // namespace cuwhy
