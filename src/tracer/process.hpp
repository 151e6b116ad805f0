#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "tracer/breadcrumbs.hpp"
#include "tracer/brief_lock.hpp"
#include "tracer/graphs.hpp"
#include "tracer/journal_writer.hpp"
#include "tracer/ledger.hpp"
#include "tracer/objects.hpp"
#include "tracer/work.hpp"

namespace cuwhy::tracer {

class Fences;
class Guard;

/// All that the tracer knows in one process. It is never destroyed, and a forked child starts a new one.
struct Process {
    Process(Record& shared, std::size_t work_kept)
        : record(&shared), tensors(shared.in_tensors), driver_memory(shared.from_driver), work(work_kept) {}

    Record* record;
    Guard* guard = nullptr;
    Fences* fences = nullptr;  ///< only with a guard
    bool wants_peak = false;
    bool watches_stalls = false;
    std::atomic<bool> was_refused = false;  ///< by PyTorch's allocator, since it last granted a tensor
    Places places;
    Ledger tensors;
    Ledger driver_memory;
    Breadcrumbs breadcrumbs;
    std::atomic<std::uint64_t> reserved_by_pytorch = 0;
    std::atomic<Word> latest_context = 0;         ///< that was given work
    std::atomic<const Driver*> driver = nullptr;  ///< the one that started
    std::atomic<std::size_t> captures = 0;
    std::atomic<bool> contexts_share_memory = false;  ///< whether one context's kernels may reach another's memory
    std::atomic<bool> launches_block = false;

    /// Guards the record and what follows. It is never held across a call to the driver or the loader.
    BriefLock mutex;
    Objects objects;
    WorkLog work;
    const Kernel* last_kernel = nullptr;
    Graphs graphs;
    JournalWriter journal;
    std::multimap<Word, Word> capturing;  ///< streams, by context
    std::uint64_t contexts_ended = 0;
    std::array<std::uint64_t, std::tuple_size_v<decltype(Record::events)>> event_keys{};

    /// Counts one more of the event with this key, and returns it; null if it is a new one.
    Event* repeat_event(std::uint64_t key);
    /// Null if there is no room.
    Event* add_event(std::uint64_t key, const Event& event);
    /// Rank and variables, which a program often sets after it has started.
    void note_environment() const;
};

/// A thread's latest run of failures of one call, which a retry may yet end.
struct Attempts {
    Event* event;
    CallIndex call;
    std::uint64_t bytes;
    std::uint64_t arguments;  ///< a hash of them
    std::uint64_t count;
};

struct Thread {
    Process* process;
    ThreadNote* note;
    std::int32_t id;
    bool in_driver;
    bool is_padding;      ///< --guard has asked PyTorch for a tensor, and will note it itself
    bool wants_no_fence;  ///< it fills a pool, or makes a tensor for another process
    Attempts attempts;
    CallRange in_nccl;  ///< the calls that its next launches carry out
};

/// From the launcher's variables; -1 if there is none.
int rank_in_environment();
/// Made at the first use. Null if this process cannot be traced.
Process* this_process();
/// Apart from its callers, through which the program's exceptions must pass without meeting a handler of ours.
template <typename Function>
__attribute__((hot, noinline)) void with_process(Function function) noexcept {
    try {
        if (Process* process = this_process()) function(*process);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): out of memory, so the note is lost
    }
}

/// Whether this is a child forked after the driver had started.
extern std::atomic<bool> is_forked_after_start;
inline bool forked_after_start() {
    return is_forked_after_start.load(std::memory_order_relaxed);
}
extern constinit thread_local Thread this_thread __attribute__((tls_model("initial-exec")));
/// Gives `this_thread` its entry in the record.
RARELY_CALLED void join_process(Process& process);

}  // namespace cuwhy::tracer
