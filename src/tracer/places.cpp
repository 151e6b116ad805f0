#include "tracer/places.hpp"

#include <unwind.h>

#include <chrono>
#include <typeinfo>

#include "base/clock.hpp"
#include "tracer/loader.hpp"
#include "tracer/python.hpp"

namespace cuwhy::tracer {
namespace {

constinit thread_local const void* const* backward_operation __attribute__((tls_model("initial-exec"))) = nullptr;

struct NativeStack {
    std::array<std::uintptr_t, 24> frames{};
    std::size_t count = 0;
    std::size_t wanted = frames.size();

    void unwind() {
        const LoaderWalk walk;
        _Unwind_Backtrace(
            [](_Unwind_Context* frame, void* data) {
                auto& stack = *static_cast<NativeStack*>(data);
                // A return address can belong to the next function; the byte before it is the call's.
                const std::uintptr_t call = _Unwind_GetIP(frame) - 1;
                if (!is_ours(reinterpret_cast<void*>(call))) stack.frames[stack.count++] = call;
                return stack.count < stack.wanted ? _URC_NO_REASON : _URC_END_OF_STACK;
            },
            this);
    }

    [[nodiscard]] NativeFrames found() const { return {frames.data(), count}; }
};

std::string describe(NativeFrames frames) {
    std::string text;
    std::string previous;
    for (const std::uintptr_t address : frames) {
        const LoadedFile file = file_at(reinterpret_cast<void*>(address));
        if (file.path.empty()) continue;
        text += "N\t" + std::to_string(address - file.base) + '\t' + (file.path == previous ? "" : file.path) + '\n';
        previous = file.path;
    }
    return text;
}

std::int64_t now() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

std::string calling_file() {
    constexpr std::size_t frames_in_the_runtime = 12;
    NativeStack stack;
    stack.wanted = frames_in_the_runtime;
    stack.unwind();
    for (const std::uintptr_t address : stack.found()) {
        const std::string name(base_name(file_at(reinterpret_cast<void*>(address)).path));
        if (!name.starts_with("libcudart")) return name;
    }
    return "";
}

Place Places::take_within(std::atomic<std::int64_t>& throttled_until, std::int64_t nanoseconds_at_once) {
    constexpr std::int64_t cost_to_time = 100;
    if (throttled_until > coarse_time(CLOCK_MONOTONIC_COARSE) + (cost_to_time * nanoseconds_at_once)) return nullptr;
    const std::int64_t start = now();
    Place place = here();
    throttled_until = std::max(throttled_until.load(), start) + ((now() - start) * cost_to_time);
    return place;
}

Place Places::here_if_cheap() {
    Place place = take_within(throttled_until_, 30'000'000);  // which covers a program's set-up
    return place ? place : in_python();
}

Place Places::at_launch() {
    return take_within(launches_throttled_until_, 5'000'000);
}

void Places::begin_backward() {
    // A pass within a pass, as for checkpoints, still belongs to the outer call.
    if (backward_operation != nullptr && backward_thread_ != std::this_thread::get_id()) return;
    backward_operation = nullptr;
    Place place = in_python();
    backward_key_ = python::fingerprint();
    backward_thread_ = std::this_thread::get_id();
    const std::lock_guard lock(mutex_);
    backward_call_ = std::move(place);
}

void Places::set_backward_operation(const void* const* table) {
    backward_operation = table;
}

const void* const* Places::operation() const {
    return backward_operation != nullptr && backward_thread_ != std::this_thread::get_id() ? backward_operation
                                                                                           : nullptr;
}

std::uint64_t Places::python_key() const {
    const auto table = reinterpret_cast<std::uintptr_t>(operation());
    return python::fingerprint() + (table != 0 ? (backward_key_ ^ table) * 0x9E3779B97F4A7C15U : 0);
}

Place Places::in_python() {
    return known_or_new(python_key(), {});
}

Place Places::here() {
    constexpr std::size_t native_frames_under_python = 8;
    std::uint64_t key = python_key();
    NativeStack stack;
    if (key != 0) stack.wanted = native_frames_under_python;
    stack.unwind();
    for (const std::uintptr_t address : stack.found()) key = (key ^ address) * 0x9E3779B97F4A7C15U + (key >> 29U);
    return known_or_new(key, stack.found());
}

Place Places::known_or_new(std::uint64_t key, NativeFrames native) {
    if (key == 0) return nullptr;
    {
        const std::lock_guard lock(mutex_);
        if (const Place* found = known_.find(key)) return *found;
    }
    return add(key, native);
}

Place Places::add(std::uint64_t key, NativeFrames native) {
    constexpr std::size_t most_known = 8192;
    std::string pass;
    if (const void* const* table = operation()) {
        const std::lock_guard lock(mutex_);
        pass = "B\t0\t" + std::string(static_cast<const std::type_info*>(table[-1])->name()) + '\n' +
               std::string(text_of(backward_call_));
    }
    std::string text = python::describe() + pass + describe(native);
    if (text.size() >= place_room) text.resize(text.rfind('\n', place_room - 2) + 1);
    const std::lock_guard lock(mutex_);
    if (known_.size() == most_known) known_ = {};
    return known_[key] =
               make_lasting<const StackText>(StackText{text.starts_with(python::module_mark), std::move(text)});
}

}  // namespace cuwhy::tracer
