#pragma once

#include <map>
#include <set>

#include "tracer/fence/core_dump.hpp"
#include "tracer/fence/fences.hpp"
#include "tracer/guard/blocks.hpp"
#include "tracer/guard/tensors.hpp"
#include "tracer/invocation.hpp"

namespace cuwhy::tracer {

/// Launches in a row of one kernel, from one line and on the same memory. In a flood they share a scan.
struct Series {
    std::shared_ptr<Zones> zones;  ///< null unless a scan is owed
    const Kernel* kernel = nullptr;
    Place place;
    Shape shape{};
    std::shared_ptr<const Givens> given;
};

/// --guard: gives each allocation two zones, and has the GPU check them after each launch.
class Guard {
public:
    explicit Guard(Process& process) : process_(&process) {}

    /// Makes any call but those that put work on a stream.
    void carry_out(Invocation& call);
    /// For a call that found no memory. Says whether it is worth another try.
    RARELY_CALLED bool make_room(const Invocation& call);
    void forget(Word context);

    /// The allocations that a launch's arguments point into, with their fences made ready for it.
    std::shared_ptr<const Givens> prepare(const Invocation& call, const Work& work);
    /// Makes a call that puts work on a stream.
    void submit(Invocation& call, Work& work);
    /// Launches the scans that are owed. Any call but a launch could count on them, or end what they need.
    void end_all_series();
    /// For a program that ends without waiting for its kernels. They may never finish, so the wait is short.
    void await_last_scans();
    /// For the current context. It would be too late during a capture.
    RARELY_CALLED void set_up(const Driver& driver) { zones_of(driver, driver.current_context()); }
    /// At a fault: notes which of the graphs' kernels are running.
    void freeze_graphs();
    /// The process's lock is held.
    [[nodiscard]] const std::vector<const Work*>& running_in_graphs() const { return running_in_graphs_; }
    void note_capture(const Invocation& call);

    /// Records what the scans have found. It costs a read of memory when there is nothing.
    BESIDE_HOT_PATH void collect_overruns();
    /// With a core dump armed, the driver's calls can succeed for a while after a fault. This fails them.
    void surface_fault(Invocation& call);
    CoreDump& core_dump() { return core_dump_; }

    /// A fenced place for a framework's new tensor on the current GPU, or 0. It then owns the shadow.
    Word fence_tensor(std::uint64_t bytes, Word stream, const Place& made, Shadow shadow);
    /// For one that lies in the framework's own pool, with `tensor_padding`.
    void guard_tensor(Word start, std::uint64_t bytes, Word stream, Place made, bool has_padded_neighbours);
    Tensors& tensors() { return tensors_; }

private:
    /// Stands in a scan for the number of a launch that is captured, and so has none.
    static constexpr std::uint64_t captured_bit = std::uint64_t{1} << 63U;
    /// Each stream reports a slot's damage once, and so does each that is captured.
    static constexpr unsigned bits_for_streams = 32;

    // guard.cpp
    std::shared_ptr<Zones> zones_of(const Driver& driver, Word context);
    std::vector<std::shared_ptr<Zones>> all_zones();
    void count(Unguarded reason);
    RARELY_CALLED void await_fault(Invocation& call);
    void note_pool(const Invocation& call);
    [[nodiscard]] Allocation describe(std::uint64_t bytes, Word stream, CallIndex made_by, Place made) const;
    /// Whether our kernels can run on the call's stream, which they can only in the context that loaded them.
    [[nodiscard]] bool is_in_context(const Invocation& call, Word context) const;

    // launches.cpp
    [[nodiscard]] bool is_trusted(const Invocation& call) const;
    [[nodiscard]] std::optional<Given> find_given(Word address);
    BESIDE_HOT_PATH std::shared_ptr<const Givens> prepare_arguments(const Invocation& call, const Work& work);
    HOT_PATH bool stays_within_tensors(const Invocation& copy);
    BESIDE_HOT_PATH void submit_scanned(Invocation& call, Work& work, Trail& trail);
    void submit_unscanned(Invocation& call, Work& work, Trail& trail);
    RARELY_CALLED void launch_owed_scans();
    RARELY_CALLED void submit_captured(Invocation& call, const Work& work, Zones* zones);
    void submit_in_series(Invocation& call, Work& work, std::shared_ptr<Zones> zones, Trail& trail);
    BESIDE_HOT_PATH void end_series(Trail& trail);

    // allocation.cpp
    void allocate(Invocation& call);
    bool allocate_fenced(Invocation& call, Block& block);
    static bool allocate_padded(Invocation& call, Block& block);
    [[nodiscard]] Word fence_alignment() const;
    void free(Invocation& call);
    void release(const Block& block);
    RARELY_CALLED void free_in_stream(Invocation& call, Work& work);
    /// Afterwards nothing on the GPU touches it.
    static void stop_scanning(const Block& block);
    bool release_deferred();

    // addresses.cpp
    [[nodiscard]] BESIDE_HOT_PATH bool leaves_its_block(const Invocation& call) const;
    void correct_range(Invocation& call);
    void export_memory(Invocation& call);
    void import_memory(Invocation& call);
    void close_import(Invocation& call);
    static void erase_label(const Driver& driver, const Block& block);

    // overruns.cpp
    BESIDE_HOT_PATH void check_copy(const Invocation& call);
    void collect_from(Zones& zones);
    [[nodiscard]] const Work* work_of(const Hit& hit) const;
    void record_span_hit(const Hit& hit);
    void record_slot_hits(const std::vector<Hit>& hits, const std::vector<Milestone>& undecided,
                          std::uint64_t latest_work);

    Process* process_;
    Blocks blocks_;
    Tensors tensors_;
    CoreDump core_dump_;
    std::atomic<std::uint32_t> serials_ = 0;
    std::atomic<unsigned> segments_ = 0;
    std::atomic<bool> has_shareable_pool_ = false;
    std::atomic<bool> has_remote_pool_ = false;
    std::atomic<bool> owes_scans_ = false;
    std::atomic<bool> has_captured_nothing_ = false;
    std::deque<Work> captured_;  ///< under the process's lock, as is the next
    std::vector<const Work*> running_in_graphs_;

    BriefLock mutex_;
    std::map<Word, std::shared_ptr<Zones>> zones_;  ///< null for a context in which they could not be set up
    std::vector<Block> freed_in_capture_;
    std::set<Word> streams_of_own_pools_;
    std::mutex setting_up_;
    std::mutex collecting_;
    std::set<std::uint32_t> reported_serials_;
};

}  // namespace cuwhy::tracer
