// Launches, streams, events and graphs.
#include <array>

#include "active.hpp"
#include "contexts.hpp"
#include "exported.hpp"
#include "machine.hpp"

using namespace sim;

namespace {

struct Event : Member {
    Stream* recorded_on = nullptr;
};

struct LaunchConfiguration {
    std::array<unsigned, 7> shape;
    Stream* stream;
};

Stream* or_threads_own(Stream* stream) {
    return stream != nullptr ? stream : reinterpret_cast<Stream*>(2);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

SIM_EXPORT int cuLaunchKernel(Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                              unsigned block_y, unsigned block_z, unsigned /*shared*/, Stream* stream,
                              void** parameters, void** /*extra*/) {
    if (const int code = trouble()) return code;
    if (function->is_stale() || function->context != current()) return 400;
    const unsigned threads = block_x * block_y * block_z;
    if (threads == 0 || threads > 1024 || grid_x * grid_y * grid_z == 0)
        return refuse("cuLaunchKernel", 1, "the block's dimensions are out of range");
    if (run_active_kernel(function->name, parameters, grid_x)) return 0;
    stream_of(stream)->push(make_kernel(*function, parameters, grid_x * threads));
    return 0;
}

SIM_EXPORT int cuLaunchKernel_ptsz(Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                                   Stream* stream, void** parameters, void** extra) {
    return cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, or_threads_own(stream),
                          parameters, extra);
}

SIM_EXPORT int cuLaunchKernelEx(const LaunchConfiguration* configuration, Function* function, void** parameters,
                                void** extra) {
    const auto& [gx, gy, gz, bx, by, bz, shared] = configuration->shape;
    return cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, configuration->stream, parameters, extra);
}

SIM_EXPORT int cuStreamWriteValue32_v2(Stream* stream, std::uint32_t* address, std::uint32_t value, unsigned flags) {
    if (flags != 0) return 1;
    if (const int code = trouble()) return code;
    stream_of(stream)->push([context = current(), address, value] {
        if (context->sticky_error == 0) std::atomic_ref(*address).store(value);
    });
    return 0;
}

SIM_EXPORT int cuStreamCreate(Stream** stream, unsigned /*flags*/) {
    if (const int code = trouble()) return code;
    *stream = new Stream(current());
    return 0;
}

SIM_EXPORT int cuStreamDestroy_v2(Stream* stream) {
    stream_of(stream)->destroyed = true;
    return 0;
}

SIM_EXPORT int cuStreamSynchronize(Stream* stream) {
    if (const int code = trouble()) return code;
    if (stream_of(stream)->capture != nullptr) return 900;
    stream_of(stream)->drain();
    return trouble();
}

SIM_EXPORT int cuStreamSynchronize_ptsz(Stream* stream) {
    return cuStreamSynchronize(or_threads_own(stream));
}

SIM_EXPORT int cuStreamQuery(Stream* stream) {
    if (const int code = trouble()) return code;
    return stream_of(stream)->is_idle() ? 0 : 600;
}

SIM_EXPORT int cuEventCreate(Event** event, unsigned /*flags*/) {
    if (const int code = trouble()) return code;
    *event = new Event{Member(current())};
    return 0;
}

SIM_EXPORT int cuEventRecord(Event* event, Stream* stream) {
    if (event->is_stale()) return 709;
    time_event();
    event->recorded_on = stream_of(stream);
    return 0;
}

SIM_EXPORT int cuEventSynchronize(Event* event) {
    return cuStreamSynchronize(event->recorded_on);
}

SIM_EXPORT int cuStreamBeginCapture_v2(Stream* stream, int /*mode*/) {
    stream->capture = new std::vector<Task>;
    return 0;
}

SIM_EXPORT int cuStreamIsCapturing(Stream* stream, int* status) {
    *status = stream_of(stream)->capture != nullptr ? 1 : 0;
    return 0;
}

SIM_EXPORT int cuStreamEndCapture(Stream* stream, std::vector<Task>** graph) {
    *graph = stream->capture;
    stream->capture = nullptr;
    return 0;
}

SIM_EXPORT int cuGraphInstantiateWithFlags(std::vector<Task>** executable, std::vector<Task>* graph) {
    *executable = new std::vector(*graph);
    return 0;
}

SIM_EXPORT int cuGraphLaunch(const std::vector<Task>* graph, Stream* stream) {
    for (const auto& task : *graph) stream_of(stream)->push(task);
    return trouble();
}
