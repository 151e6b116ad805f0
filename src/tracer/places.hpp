#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <thread>

#include "tracer/brief_lock.hpp"
#include "tracer/flat_map.hpp"
#include "tracer/record.hpp"

namespace cuwhy::tracer {

struct StackText {
    bool is_in_module;  ///< within a call of a `torch.nn.Module`
    std::string text;   ///< in the form of `PlaceText`
};
/// Null if none was taken.
using Place = std::shared_ptr<const StackText>;

inline std::string_view text_of(const Place& place) {
    return place ? std::string_view(place->text) : "";
}

inline void write_place(PlaceText& text, const Place& place) {
    text.set(text_of(place));
}

using NativeFrames = std::span<const std::uintptr_t>;

/// The name of the file whose code makes this driver call, or has the CUDA runtime make it.
std::string calling_file();

class Places {
public:
    BESIDE_HOT_PATH Place here();
    /// For what a program may do very often. Native frames are left out while they would cost over 1% of the time.
    BESIDE_HOT_PATH Place here_if_cheap();
    /// The same with an account of its own, so that a flood of launches leaves other calls their native frames.
    BESIDE_HOT_PATH Place at_launch();
    /// For each launch and each tensor: Python's frames alone. Null if there are none.
    HOT_PATH Place in_python();

    /// This thread starts a backward pass, whose operations other threads will run.
    void begin_backward();
    /// This thread now runs that operation; null ends it. It is known by its class's table of virtual functions.
    static void set_backward_operation(const void* const* table);

private:
    /// The backward operation that this thread runs for another, or null.
    [[nodiscard]] const void* const* operation() const;
    [[nodiscard]] std::uint64_t python_key() const;
    Place known_or_new(std::uint64_t key, NativeFrames native);
    RARELY_CALLED Place add(std::uint64_t key, NativeFrames native);
    Place take_within(std::atomic<std::int64_t>& throttled_until, std::int64_t nanoseconds_at_once);

    BriefLock mutex_;
    Place backward_call_;
    std::atomic<std::uint64_t> backward_key_ = 0;
    std::atomic<std::thread::id> backward_thread_;
    FlatMap<Place> known_;
    std::atomic<std::int64_t> launches_throttled_until_ = 0;
    std::atomic<std::int64_t> throttled_until_ = 0;  ///< when the time spent so far falls back to its share
};

}  // namespace cuwhy::tracer
