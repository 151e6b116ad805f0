#pragma once

#include <span>
#include <utility>

#include "tracer/process.hpp"
#include "tracer/roles.hpp"

namespace cuwhy::tracer {

/// Enough for the longest traced call. Passing on more words than a function takes is harmless in both ABIs.
using Arguments = std::array<Word, 14>;

/// One of the driver's functions, as the program reaches it.
struct Hook {
    void* real = nullptr;
    const Driver* driver = nullptr;
    CallIndex call = 0;
    bool per_thread = false;  ///< whether stream 0 is the thread's own

    [[nodiscard]] Word invoke(const Arguments& words) const {
        return std::apply([&](auto... word) { return reinterpret_cast<Word (*)(decltype(word)...)>(real)(word...); },
                          words);
    }
};

/// One call by the program, from its arguments to its result.
struct Invocation {
    static constexpr Word legacy_stream = 1;
    static constexpr Word thread_stream = 2;

    Invocation(Process& owner, const Hook& called, const Arguments& given);

    Process& process;
    const Hook& hook;
    const Call& call;
    const Driver& driver;
    const Arguments& arguments;
    Word stream = 0;  ///< never 0, so that it means the same to every variant of a call
    std::uint64_t bytes = 0;
    Shape shape{};
    std::shared_ptr<Kernel> kernel;
    Place place;  ///< only for calls that make or end something
    bool has_run = false;
    int code = 0;

    /// Makes the real call, and says whether it succeeded.
    bool run() { return run(arguments); }
    bool run(const Arguments& changed) { return finish(static_cast<int>(hook.invoke(changed))); }
    /// Gives the program this result.
    bool finish(int result) {
        has_run = true;
        code = result;
        return code == cu::success;
    }

    /// The argument with this role; 0 if there is none.
    [[nodiscard]] Word role(char letter) const {
        const auto at = call.roles.find(letter);
        return at == std::string_view::npos ? 0 : arguments[at];
    }
    template <typename Value = Word>
    [[nodiscard]] Value& output(std::size_t index = 0) const {
        return *reinterpret_cast<Value*>(arguments[index]);
    }

    /// Tells streams apart, since each context and thread has default ones of its own.
    [[nodiscard]] Word stream_in(Word context) const;
    /// Whether work on this stream goes into a graph instead of running.
    [[nodiscard]] bool is_captured() const;

    /// Calls `visit(kind, handle)` for each object that the call uses.
    template <typename Visit>
    void each_object(Visit visit) const {
        const Positions& where = positions[hook.call];
        for (const auto& [kind, at] : std::span(where.uses).first(where.used)) {
            if (arguments[at] > thread_stream) visit(kind, arguments[at]);
        }
        if (call.effect == Effect::launch_configured && stream > thread_stream) visit(ObjectKind::stream, stream);
    }
};

}  // namespace cuwhy::tracer
