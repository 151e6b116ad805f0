#pragma once

#include "base/clock.hpp"
#include "base/environment.hpp"
#include "base/process_status.hpp"
#include "read/inspect/motion.hpp"
#include "read/inspect/python_stacks.hpp"
#include "read/inspect/unwinder.hpp"
#include "read/log/python_syntax.hpp"

namespace cuwhy::live {

/// What the readers of all processes share.
struct Instruments {
    SymbolFiles files;
    logs::PythonSyntax python;
    bool reads_memory = true;
    bool is_expendable = false;  ///< this process may be killed for holding a thread too long

    /// PyTorch may be run from its source tree.
    [[nodiscard]] bool is_users(const std::string& file) {
        return !python.is_library(file) && !contains(file, "/torch/");
    }
};

/// Whether it has made a CUDA context. A forked child does not inherit that mapping.
bool has_cuda_context(const AddressSpace& space);
/// The variables that it was started with.
Variables first_variables(int pid);

/// One process during one watch: `begin`, `sample` again and again, `end`, and then `describe`.
class WatchedProcess {
public:
    WatchedProcess(int pid, ProcessStatus status, Instruments& instruments);

    [[nodiscard]] int pid() const { return space_.pid(); }
    [[nodiscard]] const ProcessStatus& status() const { return status_; }
    [[nodiscard]] const Variables& variables() const { return variables_; }
    [[nodiscard]] bool has_gpu() const { return has_gpu_; }
    [[nodiscard]] bool is_python() const { return python_.has_value(); }
    [[nodiscard]] bool is_refused() const { return is_refused_; }
    [[nodiscard]] bool uses_nccl() const;
    /// Its main thread's Python frames when it was first seen.
    [[nodiscard]] const std::vector<LiveFrame>& first_frames() const { return first_frames_; }
    /// An argument of the user's function that seems to hold its rank.
    [[nodiscard]] std::optional<int> rank_in_code() const { return rank_in_code_; }
    /// Its main thread's.
    [[nodiscard]] const StateHistory& history() { return threads_[pid()].history; }

    void begin();
    void sample();
    void end();
    LiveProcess describe();

private:
    struct Thread {
        std::optional<ThreadCounts> before;
        LiveThread seen;
        StateHistory history;
        PythonStacks::Stack python;
        NativeStack native;
        std::set<std::uint64_t> native_chains;
        std::uint64_t stops = 0;
    };

    void read_own_variables();
    [[nodiscard]] std::vector<int> thread_ids() const;
    std::vector<LiveFrame> frames_of(const PythonStacks::Stack& stack);
    void look_natively(int id, Thread& thread, char state);
    void note_motion(Thread& thread, const ThreadCounts& after) const;

    Instruments* instruments_;
    ProcessStatus status_;
    AddressSpace space_;
    Variables variables_;
    bool has_gpu_;
    bool is_readable_ = false;
    bool is_refused_ = false;
    bool uses_globals_ = true;
    std::optional<PythonStacks> python_;
    std::vector<LiveFrame> first_frames_;
    std::optional<int> rank_in_code_;
    LiveProcess seen_;
    Clock::time_point began_;
    std::map<int, Thread> threads_;
    std::map<int, int> ids_;  ///< by those in its own PID namespace
};

}  // namespace cuwhy::live
