#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "nvidia/cuda_abi.hpp"
#include "tracer/calls.hpp"
#include "tracer/memory_series.hpp"

/// The contract between the tracer and the cuwhy that injected it. Both come from one build, so it has no versions.
///
/// The folder named by `folder_variable` holds one `Session`, and a `Record` for each process that met CUDA. Both are
/// shared mappings of a fixed size, so what is written survives any death and nothing grows.
namespace cuwhy::tracer {

constexpr std::string_view folder_variable = "CUWHY_TRACE";
constexpr std::string_view session_file = "session";
constexpr std::string_view record_prefix = "record-";
constexpr std::uint64_t record_magic = 0x6365722d79687763;

template <std::size_t Room>
struct Text {
    std::array<char, Room> bytes;

    void set(std::string_view text) { bytes[text.copy(bytes.data(), Room - 1)] = '\0'; }
    [[nodiscard]] std::string_view view() const {
        return {bytes.data(), static_cast<std::size_t>(std::find(bytes.begin(), bytes.end(), '\0') - bytes.begin())};
    }
};

/// A stack, the innermost frame first, as lines with tab-separated fields. Python frames are `U` (the user's) or `L`
/// (a library's), the line, function and file. Native ones are `N`, the address within the file in decimal, and the
/// file, which is left empty when it is that of the frame before. `B` is an operation of PyTorch's backward pass, and
/// the frames after it are of the thread that started the pass.
constexpr std::size_t place_room = 2048;
using PlaceText = Text<place_room>;
using KernelName = Text<1024>;

struct Shape {
    std::array<std::uint32_t, 3> grid;
    std::array<std::uint32_t, 3> block;
    std::uint32_t shared_bytes;

    bool operator==(const Shape&) const = default;
};

/// A kernel, a graph or a copy that was put on a stream.
struct WorkNote {
    std::uint64_t launch;  ///< counts launches from 1; 0 for a copy
    std::uint32_t times;
    CallIndex call;
    Shape shape;
    KernelName kernel;
};

/// A launch that may have faulted, or written where it should not.
struct Suspect {
    WorkNote work;
    std::uint8_t is_first_launch;  ///< the place is only where that kernel was first launched
    std::uint8_t in_graph;         ///< the place is where it was captured
    std::uint8_t has_ended;        ///< just before a core dump, which a stray write can take that long to cause
    PlaceText place;
};

/// The live allocations that one stack made.
struct MemoryLine {
    std::uint64_t bytes;
    std::uint64_t count;
    std::uint64_t rounds;  ///< in how many turns of the program's own loops they were made
    std::uint64_t calls;   ///< in how many calls of a model, or of a layer if the model starts with one
    double oldest;         ///< when the first of them was made
    std::uint8_t is_growing;
    std::uint8_t is_tensors;  ///< else they came straight from the driver
    PlaceText place;
};

/// Who held a process's GPU memory at one moment, the largest first.
struct MemoryTable {
    double time;  ///< 0 if none was taken
    std::uint64_t in_tensors;
    std::uint64_t reserved;  ///< by PyTorch, its tensors included
    std::uint64_t from_driver;
    std::array<MemoryLine, 40> lines;
};

struct GpuMemory {
    std::uint64_t free;
    std::uint64_t total;
    std::uint64_t own;
    std::array<unsigned char, 16> gpu;
};

/// The latest request that PyTorch's allocator refused. The driver may not have been asked.
struct Refusal {
    std::uint64_t count;
    double time;
    std::uint64_t bytes;
    std::uint64_t launches_before;
    std::uint8_t was_followed;  ///< by a tensor that was granted
    GpuMemory memory;
    PlaceText place;
};

enum class ObjectKind : std::uint8_t { none, context, module, kernel, stream, event, graph, memory };
enum class ObjectFault : std::uint8_t { none, ended, of_another_context, too_small };

/// A failed call, or with code 0 a damaged guard zone.
struct Event {
    std::uint64_t count;    ///< how often it happened; 0 while the entry is being written
    std::uint64_t retried;  ///< how many of those the thread retried with success
    double time;
    std::uint64_t launches_before;
    std::int32_t code;
    std::int32_t device;  ///< if the call names one
    std::uint64_t bytes;
    WorkNote work;  ///< the call itself; `kernel` is whatever name it involves
    PlaceText used;
    Text<768> driver_log;

    ObjectKind object;
    ObjectFault fault;
    CallIndex made_by;
    CallIndex ended_by;
    std::uint64_t object_bytes;
    std::int64_t first_byte;
    std::int64_t last_byte;
    std::uint8_t was_read;
    PlaceText made;
    PlaceText ended;
    double ended_at;

    std::uint32_t first_suspect;  ///< in the record's
    std::uint32_t suspects_listed;
    std::uint32_t suspects_unlisted;
    std::uint8_t suspects_were_running;  ///< rather than merely not yet waited for

    GpuMemory memory;
    Text<32> core_dump;  ///< under --fence, the names of the files in fault_files.hpp
    Text<32> allocations;
};

struct ThreadNote {
    std::int32_t id;  ///< 0 while the entry is free
    CallIndex call;
    std::uint8_t inside;
    std::uint64_t progress;  ///< calls begun, polls aside
    double padding[6];       ///< each thread writes to a cache line of its own
};

struct LibraryNote {
    std::uint8_t loaded;  ///< else it was only asked for
    Text<512> name;
    Text<256> through;  ///< the latest file given to dlopen; empty if the program is linked to it
    PlaceText place;
};

/// What --guard had to pass over.
enum class Unguarded : std::uint8_t { managed, mapped, in_capture, shared, no_room, unscanned_work };
constexpr std::size_t unguarded_kinds = 6;

/// Those that decide which driver a process finds and which GPUs it sees, and whose tests it runs for.
constexpr auto recorded_variables = std::to_array<const char*>(
    {"CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH", "CUDA_MPS_PIPE_DIRECTORY", "PYTEST_XDIST_WORKER"});

/// Frameworks with a caching allocator, by the start of a library's name, and the variable that switches it off.
/// PyTorch's cache stays on, since its tensors can be guarded within it.
struct Framework {
    std::string_view name;
    std::string_view library;
    std::string_view setting;
};
constexpr auto frameworks = std::to_array<Framework>({
    {"PyTorch", "libc10_cuda", "PYTORCH_NO_CUDA_MEMORY_CACHING=1"},
    {"JAX", "xla_cuda_plugin", "XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async"},
    {"TensorFlow", "libtensorflow_framework", "TF_GPU_ALLOCATOR=cuda_malloc"},
});

constexpr std::uint8_t pytorch_bit = 1;

/// What --fence did, and where it had to give way.
struct FenceCounts {
    std::uint64_t fenced;
    std::uint64_t uncounted;      ///< tensors that were taken out of PyTorch's statistics to make room
    std::uint64_t moved_to_host;  ///< for the same reason
    std::uint64_t left_open;      ///< launches that could read past an end, since a vendor's kernel still might
    std::uint64_t refused_exports;
};

/// The part of a record that cuwhy reads while the program runs.
struct Activity {
    std::uint64_t magic;    ///< written last
    std::uint64_t changes;  ///< to events and libraries
    std::int32_t pid;
    std::uint8_t awaits_core_dump;
    std::uint64_t launches;
    std::uint64_t allocations;
    std::array<ThreadNote, 64> threads;  ///< the last only counts the progress of all that found no entry
    KernelName last_kernel;
};

struct Record {
    Activity activity;
    std::int32_t rank;  ///< -1 if none
    std::int32_t driver_version;
    std::uint8_t driver_started;
    std::uint8_t made_context;
    std::uint8_t made_objects;
    std::uint8_t forked_after_start;
    std::uint8_t frameworks_loaded;  ///< a bit for each of `frameworks`
    std::uint8_t caches_off;         ///< the same, for those whose variable this process has
    std::uint8_t guards_tensors;     ///< PyTorch's, within its cache
    std::uint8_t bound_deeply;       ///< RTLD_DEEPBIND lets a library reach the driver past us
    Text<64> command;
    std::array<Text<4096>, recorded_variables.size()> variables;  ///< NAME=value, or empty
    PlaceText forked;
    std::uint64_t guarded;  ///< the fenced included
    FenceCounts fence;
    std::uint64_t padded_exports;
    std::uint64_t padded_imports;
    std::array<std::uint64_t, unguarded_kinds> unguarded;
    std::array<LibraryNote, 12> libraries;
    std::uint64_t events_lost;
    std::array<Event, 24> events;
    /// A call on an ended handle, written before it is made, since it may never return.
    Event stale_call;
    std::uint32_t suspects_used;
    std::array<Suspect, 80> suspects;
    Refusal refusal;
    MemoryTable at_failure;  ///< the latest
    MemoryTable at_peak;
    MemorySeries from_driver;
    MemorySeries in_tensors;
};

/// A program that was started, and whether the tracer got into it.
struct Start {
    std::int32_t started;
    std::int32_t arrived;
    Text<248> path;
};

struct Ending {
    std::int32_t pid;
    std::int32_t wait_status;
};

enum class FenceSide : std::uint8_t { none, after, before };

/// Its tables are indexed by pid, and a newer process takes an older one's entry.
struct Session {
    std::int64_t start;  ///< of each `MemorySeries`
    std::uint8_t guard;
    FenceSide fence;
    std::uint8_t keeps_pools;
    std::uint8_t wants_peak;
    std::uint8_t watches_stalls;
    std::uint8_t is_closing;  ///< the tracer is about to be removed, so new programs must not ask for it
    std::uint32_t records_lost;
    std::uint32_t spawning;  ///< children that are being started, and have no entry yet
    std::array<Start, 1024> starts;
    std::array<Ending, 4096> endings;

    Start& start_of(int pid) { return starts[static_cast<std::size_t>(pid) % starts.size()]; }
    Ending& ending_of(int pid) { return endings[static_cast<std::size_t>(pid) % endings.size()]; }
};

using nvidia::cu::is_sticky;

}  // namespace cuwhy::tracer
