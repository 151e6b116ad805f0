#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "tracer/objects.hpp"

namespace cuwhy::tracer {

struct Series;

/// Where the GPU writes the number of each launch of one stream, after it. A fault stops the stream, so the first
/// number that is missing is that of the launch that faulted.
struct Trail {
    /// Held from a launch to its breadcrumb, so that no other thread's launch comes between them.
    std::mutex mutex;
    std::uint32_t* reached = nullptr;     ///< null if there was no room for it
    std::atomic<bool> is_broken = false;  ///< the driver refused to write one
    Word device_address = 0;
    std::atomic<std::uint64_t> last_launch = 0;  ///< under --guard, or copy
    std::atomic<std::uint64_t> last_marked = 0;
    unsigned unmarked = 0;  ///< launches since the last breadcrumb
    std::int64_t credit_spent_until = 0;
    Mark awaited;  ///< what the stream's next launch waits for
    Word context = 0;
    Word stream = 0;
    Word key = 0;
    unsigned index = 0;
    std::atomic<std::int64_t> frozen = -1;  ///< what `reached` held when a core dump began
    std::shared_ptr<Series> series;         ///< for --guard
    std::atomic<bool> owes_scan = false;

    /// Whether a launch is worth a breadcrumb. In a flood of tiny ones, only one in every few is.
    bool is_due();
    /// The latest work that its breadcrumbs show to have finished.
    [[nodiscard]] std::uint64_t finished() const;
    [[nodiscard]] bool has_passed(std::uint64_t work) const { return finished() >= work; }
    /// False if the time ran out, or the context has failed.
    bool await(const Driver& driver, std::uint64_t work, double seconds) const;
};

class Breadcrumbs {
public:
    /// `key` tells streams apart. A trail is never freed.
    Trail& trail(const Driver& driver, Word context, Word stream, Word key);
    void forget(Word context);
    /// With a core dump armed, the GPU goes on for a moment after a fault, and would cover its tracks.
    void freeze();

    /// Those of the contexts that have not ended.
    template <typename Visit>
    void each(Visit visit) {
        const std::lock_guard lock(mutex_);
        for (Trail* trail : in_use_) visit(*trail);
    }

private:
    struct Page {
        std::uint32_t* slots = nullptr;
        Word device_address = 0;
        std::size_t used = 0;
        std::unordered_map<Word, Trail*> trails;
    };
    RARELY_CALLED Trail& find_trail(const Driver& driver, Word context, Word stream, Word key);
    static void map_page(const Driver& driver, Page& page);

    std::mutex mutex_;
    std::map<Word, Page> pages_;  ///< by context
    std::deque<Trail, ArenaAllocator<Trail>> trails_;
    std::vector<Trail*, ArenaAllocator<Trail*>> in_use_;
    Trail spare_;  ///< for streams beyond the limit
    std::atomic<std::uint64_t> generation_ = 1;
};

}  // namespace cuwhy::tracer
