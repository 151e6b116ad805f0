#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "tracer/driver.hpp"
#include "tracer/places.hpp"

namespace cuwhy::tracer {

/// Whether it is one of the libraries' common kernels that follow no index, and so hardly ever fault.
bool is_routine_kernel(std::string_view name);

/// Whose code launches a kernel or asks for memory.
enum class Origin : std::uint8_t { unknown, user, framework, vendor };

struct Kernel {
    explicit Kernel(const char* given)
        : is_routine(given != nullptr && is_routine_kernel(given)), name(given != nullptr ? given : "") {}

    bool is_routine;
    std::atomic<bool> launched = false;
    std::atomic<Origin> origin = Origin::unknown;
    /// Learnt by --guard, before it sets the origin. A driver before CUDA 12.4 does not tell.
    std::optional<std::vector<std::size_t>> parameter_bytes;
    std::string name;
    Place first_launched;
};

/// A position in a stream's work.
struct Mark {
    Word stream = 0;
    std::uint64_t work = 0;
};

/// Something that the driver handed out.
struct Object {
    ObjectKind kind = ObjectKind::none;
    bool alive = true;
    CallIndex made_by = 0;
    std::uint64_t bytes = 0;
    std::shared_ptr<Kernel> kernel{};
    Place made{};
    Word context = 0;  ///< 0 if it outlives them all
    Word module = 0;
    int primary_of = -1;  ///< for a context, the device whose primary context it is
    Mark recorded{};      ///< for an event

    bool is_ending = false;
    CallIndex ended_by = 0;
    Place ended{};
    double ended_at = 0;
};

/// What the program holds, and the latest that it has lost. The caller holds the process's lock.
class Objects {
public:
    /// A handle or an address that is handed out again is no longer stale.
    void add(Word handle, Object object);
    /// For memory, any address within it; `start` then receives its beginning.
    Object* find(ObjectKind kind, Word handle, Word* start = nullptr);
    /// Also ends what belongs to it.
    void end(ObjectKind kind, Word handle, CallIndex call, const Place& place);
    void forget(ObjectKind kind, Word handle);

    [[nodiscard]] std::vector<Word> primary_contexts(int device) const;

private:
    static constexpr std::size_t recent_memories = 4096;
    /// What was last found near an address. It is valid until anything is erased.
    struct RecentMemory {
        std::uint64_t erasures = 0;
        std::pair<const Word, Object>* entry = nullptr;
    };

    RARELY_CALLED Object* search(ObjectKind kind, Word handle);
    HOT_PATH Object* find_memory(Word address, Word* start);
    void mark_ended(Word handle, Object& object, CallIndex call, const Place& place);

    std::pmr::unsynchronized_pool_resource nodes_{arena_resource()};
    /// For each kind apart, since a new event at a dead stream's address does not make that stream valid.
    std::pmr::vector<std::pmr::unordered_map<Word, Object>> handles_{static_cast<std::size_t>(ObjectKind::memory),
                                                                     &nodes_};
    FlatMap<Object*> shortcuts_;  ///< into `handles_`, for the kind that was last asked for
    std::pmr::map<Word, Object> memory_{&nodes_};
    std::uint64_t erasures_ = 1;
    std::vector<RecentMemory, ArenaAllocator<RecentMemory>> recent_memory_{recent_memories};
    std::unordered_multimap<Word, Word> kernels_by_module_;
    std::deque<std::pair<ObjectKind, Word>> recently_ended_;
};

}  // namespace cuwhy::tracer
