#pragma once

#include <unordered_map>
#include <vector>

#include "tracer/objects.hpp"

namespace cuwhy::tracer {

struct Trail;

/// A kernel, a graph or a copy on a stream.
struct Work {
    std::uint64_t number = 0;
    std::uint64_t launch = 0;  ///< 0 for a copy
    CallIndex call = 0;
    Shape shape{};
    std::shared_ptr<Kernel> kernel;
    Word context = 0;
    Word stream = 0;
    const void* timeline = nullptr;  ///< where --guard follows it
    Place place{};
    Word graph = 0;

    const Trail* trail = nullptr;
    bool is_marked = false;  ///< a breadcrumb follows it
    bool follows_mark = false;
    bool is_nccls = false;
    std::uint64_t previous = 0;  ///< the launch before it on its trail
    Mark awaited{};              ///< on another stream
};

/// The latest work, and how much of it is known to have finished. The caller holds the process's lock.
class WorkLog {
public:
    /// `capacity` is a power of two.
    explicit WorkLog(std::size_t capacity) : capacity_(capacity) {}

    /// Numbers the next entry, for the caller to fill in.
    Work& add() {
        Work& work = ring_.size() < capacity_ ? ring_.emplace_back() : ring_[latest_ & (capacity_ - 1)];
        work.number = ++latest_;
        return work;
    }
    /// The next entry has long left the processor's cache. This brings it back while the driver is at work.
    void prefetch() const {
        if (ring_.size() < capacity_) return;
        const Work& next = ring_[latest_ & (capacity_ - 1)];
        const auto* after = reinterpret_cast<const char*>(&ring_[(latest_ + 1) & (capacity_ - 1)]);
        __builtin_prefetch(next.kernel.get(), 1);
        __builtin_prefetch(next.place.get(), 1);
        for (std::size_t at = 0; at < sizeof(Work) + 63; at += 64) __builtin_prefetch(after + at, 1);
    }
    [[nodiscard]] std::uint64_t latest() const { return latest_; }
    /// Null if it is too long ago.
    [[nodiscard]] const Work* find(std::uint64_t number) const;
    /// Null if there is none, or it may be too long ago.
    [[nodiscard]] const Work* first_on_timeline_after(const void* timeline, std::uint64_t number) const;
    /// The launches since the previous work on its timeline that no scan of its context follows.
    [[nodiscard]] std::vector<const Work*> unordered_with(const Work& work, bool in_other_contexts) const;

    /// `mark.stream` may also be a whole context's `every_stream`.
    void finished(Mark mark);
    /// The launches that nothing has waited for, oldest first.
    [[nodiscard]] std::vector<const Work*> in_flight(Word context) const;

    static Word every_stream(Word context) { return ~context; }

private:
    [[nodiscard]] std::uint64_t oldest() const { return latest_ - ring_.size() + 1; }

    std::size_t capacity_;
    std::vector<Work> ring_;
    std::uint64_t latest_ = 0;
    std::unordered_map<Word, std::uint64_t> finished_;
};

void write_work(WorkNote& note, const Work& work);

}  // namespace cuwhy::tracer
