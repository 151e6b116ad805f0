#pragma once

#include "facts/ranks.hpp"

/// What was seen of running processes from outside, during a few seconds.
namespace cuwhy {

struct LiveFrame {
    std::string function;
    std::string file;  ///< Python's source, or a native frame's source if it has a line, and else its library
    std::uint64_t line = 0;
    bool is_users = false;
    std::string code{};  ///< that line, for a thread's innermost frame of the user's
};

/// The system call that a thread sleeps in.
struct Blockage {
    enum class Kind : std::uint8_t {
        none,
        other,
        lock,
        sleep,
        pipe,
        socket,
        file,
        file_write,
        file_lock,
        child,
        terminal,
        events
    };

    Kind kind = Kind::none;
    std::string object{};             ///< the file, the peer or the kernel's function
    std::optional<double> seconds{};  ///< a sleep ends within this
};

/// How a thread changed while it was watched.
struct Motion {
    /// Of its lines and its frames' variables: they stay, go round in a circle, or keep being new.
    enum class Change : std::uint8_t { none, recurring, onward };

    Change change = Change::none;
    double running = 0;        ///< the share of the time that it had or wanted a CPU
    unsigned call_chains = 0;  ///< how many different ones were seen
    std::uint64_t wakeups = 0;
    std::uint64_t bytes = 0;  ///< read and written
    std::uint64_t page_faults = 0;
};

struct LiveThread {
    int id = 0;
    std::string name{};
    char state = '?';
    std::vector<LiveFrame> python{};  ///< the innermost first
    std::vector<LiveFrame> native{};  ///< only of threads that could matter
    Blockage blockage{};
    Motion motion{};
};

struct LiveProcess {
    int pid = 0;
    int inner_pid = 0;  ///< in its own PID namespace
    std::string name{};
    bool has_ended = false;  ///< while it was watched
    bool children_changed = false;
    std::string why_unread{};           ///< why it has no stacks, or no Python stacks
    std::vector<LiveThread> threads{};  ///< the main one first
};

/// Whether the frame is the one in which a data loader's worker, or another servant of a rank, does all its work.
inline bool is_workers_loop(const LiveFrame& frame) {
    return frame.function == "_worker_loop" || frame.file.ends_with("/resource_tracker.py") ||
           contains(frame.file, "/compile_worker/") || frame.function == "_process_worker" ||
           (frame.function == "worker" && frame.file.ends_with("multiprocessing/pool.py"));
}

struct LiveRank {
    std::optional<int> number;
    LiveProcess process;
    std::vector<LiveProcess> helpers{};  ///< its descendants, such as data-loader workers
};

struct LiveJob {
    std::string name;  ///< the same on each of its nodes; empty if it has no such name
    std::optional<int> size{};
    std::vector<LiveRank> ranks{};
    std::vector<int> missing{};  ///< ranks that its launcher started here, and that have no process
    Ranks ras{};                 ///< what NCCL's RAS service said
    std::string why_no_ras{};    ///< empty too if it does not use NCCL
};

struct Inspection {
    std::string host;
    double seconds = 0;
    std::vector<LiveJob> jobs{};
    std::string what_would_allow{};  ///< if the kernel refused to show a process's memory
};

}  // namespace cuwhy
