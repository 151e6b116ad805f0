#pragma once

#include <unordered_map>
#include <vector>

#include "tracer/objects.hpp"

namespace cuwhy::tracer {

struct Given;
struct Trail;

/// A kernel, a graph or a copy on a stream.
struct Work {
    std::uint64_t number = 0;
    std::uint64_t launch = 0;  ///< 0 for a copy
    CallIndex call = 0;
    Shape shape{};
    std::shared_ptr<Kernel> kernel{};
    Word context = 0;
    Word stream = 0;
    Place place{};
    Word graph = 0;
    std::shared_ptr<const std::vector<Given>> given{};  ///< under --guard

    const Trail* trail = nullptr;
    bool is_marked = false;  ///< a breadcrumb follows it
    bool follows_mark = false;
    bool is_nccls = false;
    bool is_pythons = false;
    bool is_captured = false;
    bool is_scanned = false;     ///< by --guard
    bool escapes_scans = false;  ///< it should have been
    std::uint64_t previous = 0;  ///< the launch before it on its trail
    Mark awaited{};              ///< on another stream
};

/// The latest work, and how much of it is known to have finished. The caller holds the process's lock.
class WorkLog {
public:
    /// `capacity` is a power of two.
    explicit WorkLog(std::size_t capacity) : capacity_(capacity) { ring_.reserve(capacity); }

    /// Numbers the next entry, for the caller to fill in.
    Work& add() {
        if (ring_.size() < capacity_) grow();
        Work& work = ring_[latest_ & (capacity_ - 1)];
        work.number = latest_ + 1;
        latest_.store(work.number, std::memory_order_relaxed);
        return work;
    }
    /// The next entry has long left the processor's cache. This brings it back while the driver is at work.
    void prefetch() const {
        if (ring_.size() == capacity_) tracer::prefetch(ring_[latest_ & (capacity_ - 1)]);
    }
    /// It alone needs no lock.
    [[nodiscard]] std::uint64_t latest() const { return latest_; }
    /// Null if it is too long ago.
    [[nodiscard]] const Work* find(std::uint64_t number) const;
    /// Null if there is none.
    [[nodiscard]] const Work* first_on_trail_after(const Trail* trail, std::uint64_t number) const;
    /// The launches since the previous work on its trail that no scan of its context follows.
    [[nodiscard]] std::vector<const Work*> unordered_with(const Work& work, bool in_other_contexts) const;

    /// `mark.stream` may also be a whole context's `every_stream`.
    BESIDE_HOT_PATH void finished(Mark mark);
    [[nodiscard]] bool was_awaited(Word context, Word stream, std::uint64_t number) const;
    /// The launches that nothing has waited for, oldest first.
    [[nodiscard]] std::vector<const Work*> in_flight(Word context) const;

    static Word every_stream(Word context) { return ~context; }

private:
    RARELY_CALLED void grow() { ring_.emplace_back(); }
    [[nodiscard]] std::uint64_t oldest() const { return latest_ - ring_.size() + 1; }

    std::size_t capacity_;
    std::vector<Work, ArenaAllocator<Work>> ring_;
    std::atomic<std::uint64_t> latest_ = 0;
    std::unordered_map<Word, std::uint64_t> finished_;
};

void write_work(WorkNote& note, const Work& work);

}  // namespace cuwhy::tracer
