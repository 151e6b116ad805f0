#include "tracer/invocation.hpp"

namespace cuwhy::tracer {

Invocation::Invocation(Process& owner, const Hook& called, const Arguments& given)
    : process(owner), hook(called), call(calls[called.call]), driver(*called.driver), arguments(given) {
    const Positions& where = positions[hook.call];
    if (where.stream != Positions::none) stream = arguments[where.stream];
    if (where.count != Positions::none) bytes = arguments[where.count] * where.element_bytes;
    const auto half = [&](std::size_t at) { return static_cast<std::uint32_t>(arguments[at]); };
    if (call.effect == Effect::launch) shape = {{half(1), half(2), half(3)}, {half(4), half(5), half(6)}, half(7)};
    if (call.effect == Effect::launch_configured && arguments[0] != 0) {
        const auto& configuration = output<api::LaunchConfiguration>();
        shape = {configuration.grid, configuration.block, configuration.shared_bytes};
        stream = configuration.stream;
    }
    if (call.effect == Effect::allocate_pitched) bytes = arguments[2] * arguments[3];
    if (stream == 0) stream = hook.per_thread ? thread_stream : legacy_stream;
}

Word Invocation::stream_in(Word context) const {
    if (stream == legacy_stream) return context;
    return stream == thread_stream ? context ^ (static_cast<Word>(this_thread.id) << 42U) : stream;
}

bool Invocation::is_captured() const {
    if (process.captures.load(std::memory_order_relaxed) == 0 || stream == legacy_stream) return false;
    int status = 0;
    return driver.get_capture_status(stream, &status) == cu::success && status != 0;
}

}  // namespace cuwhy::tracer
