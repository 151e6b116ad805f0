#include "read/inspect/watched_process.hpp"

#include <cerrno>

#include "base/file_tree.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "read/inspect/system_call.hpp"
#include "read/inspect/thread_image.hpp"

namespace cuwhy::live {
namespace {

constexpr std::size_t most_threads_watched = 1024;
constexpr std::size_t most_native_stacks = 24;
constexpr std::size_t most_frames_kept = 200;

/// The registers that calls keep and the stack, from the innermost frame of the user's outwards. They stay the same
/// while a library spins under that frame.
std::uint64_t own_state(const NativeStack& stack, const ThreadImage& image, const Registers& frame) {
#if defined(__x86_64__)
    constexpr auto kept = std::to_array<std::size_t>({3, 6, 12, 13, 14, 15});
#else
    constexpr auto kept = std::to_array<std::size_t>({19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29});
#endif
    const auto depth = [&](const Registers& registers) {
        const auto pointer = [](const Registers& one) { return one.values[Registers::stack_pointer].value_or(0); };
        return pointer(registers) - pointer(image.registers);
    };
    std::string state(slice(image.stack, depth(frame), depth(stack.frames.back()) - depth(frame)).value_or(""));
    for (const std::size_t number : kept) state += formatted(" {}", frame.values.at(number).value_or(0));
    return stable_hash(state);
}

}  // namespace

bool has_cuda_context(const AddressSpace& space) {
    return std::ranges::any_of(space.mappings(), [](const Mapping& mapping) {
        // WSL has no such node.
        return mapping.path.ends_with("/dev/nvidia-uvm") || contains(mapping.path, "/libcuda.so.1.1");
    });
}

Variables first_variables(int pid) {
    return parse_variables(FileTree().read(formatted("/proc/{}/environ", pid), mebibyte).value_or(""));
}

WatchedProcess::WatchedProcess(int pid, ProcessStatus status, Instruments& instruments)
    : instruments_(&instruments),
      status_(std::move(status)),
      space_(pid),
      variables_(first_variables(pid)),
      has_gpu_(has_cuda_context(space_)),
      seen_{.pid = pid, .inner_pid = counts_of(pid, pid).value_or(ThreadCounts{}).inner_id, .name = status_.name} {
    if (!instruments.reads_memory) {
        seen_.why_unread = "reading its memory or its files hung, as it does on a file system that does not answer";
        return;
    }
    // No process maps that address, so with the right to read, this fails in another way.
    const auto trial = space_.code().copy(0, 1);
    is_readable_ = trial || trial.error().system_code == EFAULT;
    is_refused_ = !is_readable_ && trial.error().system_code != ESRCH;
    if (is_refused_) seen_.why_unread = "the kernel does not let cuwhy read its memory (ptrace)";
    if (!is_readable_) return;
    read_own_variables();
    auto python = PythonStacks::find(space_, instruments.files);
    if (!python) seen_.why_unread = python.error().message;
    if (!python || !*python) return;
    python_ = std::move(*python);
    for (const auto& [id, stack] : python_->read()) {
        const auto frames = frames_of(stack);
        if (id == seen_.inner_pid) {
            first_frames_ = frames;
            rank_in_code_ = stack.rank;
        } else if (std::ranges::any_of(frames, &LiveFrame::is_users)) {
            uses_globals_ = false;
        }
    }
}

/// A worker that was forked or spawned often sets RANK itself, which /proc does not show.
void WatchedProcess::read_own_variables() {
    constexpr int most_variables = 4000;
    constexpr std::size_t longest = 200;
    const std::string program = FileTree().link_target(formatted("/proc/{}/exe", pid())).value_or("");
    Address list = 0;
    // A program that names it has a copy of its own, which the C library then uses.
    for (const bool in_program : {true, false}) {
        const Mapping* first = find_first(space_.mappings(), [&](const Mapping& one) {
            return in_program ? one.path == program : contains(one.path, "/libc.so") || contains(one.path, "/libc-2");
        });
        const Module* module = first != nullptr && list == 0 ? space_.module_at(first->start) : nullptr;
        if (module != nullptr) list = space_.code().at(instruments_->files.exported(space_, *module, "__environ"));
    }
    std::string block;
    for (int index = 0; index < most_variables && space_.code().at(list, 8 * index) != 0; ++index)
        block += space_.code().text(space_.code().at(list, 8 * index), longest) + '\0';
    for (auto& [name, value] : parse_variables(block).values) variables_.values[name] = std::move(value);
}

bool WatchedProcess::uses_nccl() const {
    return std::ranges::any_of(space_.mappings(), [](const Mapping& one) { return contains(one.path, "/libnccl.so"); });
}

std::vector<int> WatchedProcess::thread_ids() const {
    std::set<int> others;
    for (const auto& name : FileTree().names(formatted("/proc/{}/task", pid())))
        others.insert(parse_number(name).value_or(pid()));
    others.erase(pid());
    std::vector<int> ids{pid()};
    ids.insert(ids.end(), others.begin(), others.end());
    ids.resize(std::min(ids.size(), most_threads_watched));
    return ids;
}

std::vector<LiveFrame> WatchedProcess::frames_of(const PythonStacks::Stack& stack) {
    std::vector<LiveFrame> frames;
    for (const auto& frame : stack.frames) {
        LiveFrame added = python_->describe(frame);
        added.is_users = instruments_->is_users(added.file);
        if (frames.size() < most_frames_kept * (added.is_users ? 2 : 1)) frames.push_back(std::move(added));
    }
    return frames;
}

void WatchedProcess::look_natively(int id, Thread& thread, char state) {
    if (!is_readable_) return;
    const auto call = system_call_of(pid(), id);
    ThreadImage image = call ? image_at(space_, call->stack_pointer, call->instruction) : ThreadImage{};
    NativeStack stack = call ? unwind(space_, image) : NativeStack{};
    // Code that keeps a frame pointer cannot be unwound without that register.
    const bool may_stop = (state == 'R' || state == 'S') && (!call || call->survives_a_stop());
    if (!stack.is_whole && may_stop) {
        ++thread.stops;
        if (auto whole = image_by_stopping(space_, id, instruments_->is_expendable)) image = std::move(*whole);
        if (!image.stack.empty()) stack = unwind(space_, image);
    }
    if (stack.frames.empty()) return;
    std::string chain;
    for (const Registers& frame : stack.frames) {
        instruments_->files.want(space_, frame.instruction);
        if (&frame != stack.frames.data()) chain += formatted("{} ", frame.instruction);
    }
    thread.native_chains.insert(stable_hash(chain));
    const Registers* own = find_first(stack.frames, [&](const Registers& frame) {
        return !python_ && SymbolFiles::is_users(space_, frame.instruction);
    });
    if (own != nullptr && stack.is_whole) thread.history.add(own_state(stack, image, *own), own->instruction);
    thread.native = std::move(stack);
}

void WatchedProcess::begin() {
    began_ = Clock::now();
    for (const int id : thread_ids()) {
        Thread& thread = threads_[id];
        thread.before = counts_of(pid(), id);
        if (!thread.before) continue;
        ids_[thread.before->inner_id] = id;
        if (id == pid() || (!python_ && threads_.size() <= most_native_stacks)) {
            if (thread.before->state != 'R') thread.seen.blockage = blockage_of(pid(), id, system_call_of(pid(), id));
            look_natively(id, thread, thread.before->state);
        }
    }
}

void WatchedProcess::sample() {
    if (!python_) return;
    for (auto& [inner_id, stack] : python_->read()) {
        const auto id = ids_.find(inner_id);
        if (id == ids_.end()) continue;
        Thread& thread = threads_[id->second];
        thread.history.add(stack.state + (uses_globals_ ? stack.globals : 0), stack.calls);
        if (thread.history.is_typical()) thread.python = std::move(stack);
    }
}

void WatchedProcess::note_motion(Thread& thread, const ThreadCounts& after) const {
    const ThreadCounts before = thread.before.value_or(ThreadCounts{});
    const std::uint64_t wakeups = after.wakeups - before.wakeups;
    // On a crowded node, a busy thread spends most of its time in the queue. So does one that only polls, but it hardly
    // runs.
    constexpr double most_crowding = 20;
    const double run = after.seconds_run - before.seconds_run;
    const double queued = std::min(after.seconds_queued - before.seconds_queued, most_crowding * run);
    thread.seen.motion = {.running = (run + queued) / seconds_between(began_, Clock::now()),
                          .wakeups = wakeups - std::min(wakeups, 2 * thread.stops),
                          .bytes = after.bytes - before.bytes,
                          .page_faults = after.page_faults - before.page_faults};
}

void WatchedProcess::end() {
    constexpr double busy = 0.2;
    constexpr std::uint64_t some_bytes = 4096;
    const auto now = process_status(pid());
    seen_.has_ended = !now || now->dead() || now->start_ticks != status_.start_ticks;
    if (seen_.has_ended) return;
    std::size_t looked_at = 0;
    for (const int id : thread_ids()) {
        const auto after = counts_of(pid(), id);
        if (!after) continue;
        Thread& thread = threads_[id];
        LiveThread& seen = thread.seen;
        seen.id = id;
        seen.name = after->name;
        seen.state = after->state;
        note_motion(thread, *after);
        seen.python = frames_of(thread.python);
        const bool matters = id == pid() || !seen.python.empty() || seen.motion.running > busy ||
                             seen.motion.bytes > some_bytes || seen.name.starts_with("pt_autograd") ||
                             !thread.native.frames.empty();
        if (!matters) {
            seen.id = 0;
            continue;
        }
        const auto call = system_call_of(pid(), id);
        if (seen.state == 'R') {
            // One that is caught between two sleeps keeps what it was first seen to wait for.
            if (seen.motion.running > busy) seen.blockage = {};
            ++seen.motion.wakeups;
        } else if (thread.stops == 0 || !call || !call->was_taken_up_again()) {
            seen.blockage = blockage_of(pid(), id, call);
        }
        if (looked_at++ < most_native_stacks) look_natively(id, thread, seen.state);
    }
}

LiveProcess WatchedProcess::describe() {
    LiveProcess process = seen_;
    for (auto& [id, thread] : threads_) {
        if (thread.seen.id == 0) continue;
        LiveThread seen = thread.seen;
        seen.motion.change = thread.history.change();
        seen.motion.call_chains =
            std::max(thread.history.call_chains(), static_cast<unsigned>(thread.native_chains.size()));
        for (const Registers& frame : thread.native.frames) {
            LiveFrame named = instruments_->files.frame_at(space_, frame.instruction, seen.python.empty());
            // From here outwards, Python's own stack says it better.
            if (!seen.python.empty() && named.function.starts_with("_PyEval_EvalFrame")) break;
            named.is_users = named.is_users && !python_;
            seen.native.push_back(std::move(named));
        }
        process.threads.insert(id == pid() ? process.threads.begin() : process.threads.end(), std::move(seen));
    }
    return process;
}

}  // namespace cuwhy::live
