#include "contexts.hpp"

#include <csignal>
#include <fstream>
#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "exported.hpp"
#include "machine.hpp"

namespace sim {
namespace {

std::mutex& lists() {
    static std::mutex one;
    return one;
}

std::string& error_log() {
    static std::string text;
    return text;
}

std::vector<GpuContext*>& pushed_down() {
    thread_local std::vector<GpuContext*> contexts;
    return contexts;
}

GpuContext& primary(int device) {
    static auto& contexts = *new std::map<int, GpuContext>;
    return contexts[device];
}

void reset(GpuContext& context) {
    drain(context);
    free_memory_of(context);
    ++context.life;
    context.sticky_error = 0;
    context.legacy_stream = new Stream(&context);
}

}  // namespace

Stream::Stream(GpuContext* owner) : Member(owner) {
    const std::lock_guard lock(lists());
    owner->streams.push_back(this);
}

void Stream::push(Task task) {
    if (capture != nullptr) return capture->push_back(std::move(task));
    const std::lock_guard lock(mutex_);
    if (!std::exchange(has_thread_, true)) std::thread(&Stream::work, this).detach();
    tasks_.push_back(std::move(task));
    changed_.notify_all();
}

void Stream::work() {
    std::unique_lock lock(mutex_);
    while (true) {
        changed_.wait(lock, [&] { return !tasks_.empty(); });
        const Task task = tasks_.front();
        lock.unlock();
        if (context->sticky_error == 0) task();
        lock.lock();
        tasks_.pop_front();
        changed_.notify_all();
    }
}

void Stream::drain() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return tasks_.empty(); });
}

bool Stream::is_idle() {
    const std::lock_guard lock(mutex_);
    return tasks_.empty();
}

GpuContext*& current() {
    thread_local GpuContext* context = nullptr;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)
    return context;
}

int trouble() {
    if (!has_started()) return 3;
    if (current() == nullptr) return 201;
    return current()->is_released ? 709 : current()->sticky_error.load();
}

Stream* stream_of(Stream* handle) {
    thread_local std::map<Stream*, Stream*> own_streams;
    const auto number = reinterpret_cast<std::uintptr_t>(handle);
    if (number > 2 && handle->is_stale()) std::raise(SIGSEGV);
    if (number != 2) return number < 2 ? current()->legacy_stream : handle;
    Stream*& own = own_streams[current()->legacy_stream];
    return own != nullptr ? own : own = new Stream(current());
}

void drain(GpuContext& context) {
    std::unique_lock lock(lists());
    const auto streams = context.streams;
    lock.unlock();
    for (Stream* stream : streams) stream->drain();
}

int refuse(const char* call, int code, const char* reason) {
    const std::lock_guard lock(lists());
    const std::string prefix = "[09:30:00.123][140][CUDA][E] ";
    error_log() = prefix + reason + "\n" + prefix + "Returning " + std::to_string(code) + " from " + call + "\n";
    return code;
}

}  // namespace sim

using namespace sim;

SIM_EXPORT int cuLogsDumpToMemory(void* /*from*/, char* buffer, std::size_t* size, unsigned /*flags*/) {
    const std::lock_guard lock(lists());
    *size = error_log().copy(buffer, *size);
    return 0;
}

SIM_EXPORT int cuDevicePrimaryCtxRetain(GpuContext** result, int device) {
    static std::mutex retaining;
    const std::lock_guard lock(retaining);
    GpuContext& context = primary(device);
    if (context.legacy_stream == nullptr) {
        if (const int code = open_device(device, &context.gpu)) return code;
        context.device = device;
        context.legacy_stream = new Stream(&context);
    }
    ++context.holds;
    context.is_released = false;
    *result = &context;
    return 0;
}

SIM_EXPORT int cuDevicePrimaryCtxReset_v2(int device) {
    reset(primary(device));
    return 0;
}

SIM_EXPORT int cuDevicePrimaryCtxRelease_v2(int device) {
    GpuContext& context = primary(device);
    context.is_released = --context.holds == 0;
    if (context.is_released) reset(context);
    return 0;
}

SIM_EXPORT int cuDevicePrimaryCtxGetState(int device, unsigned* /*flags*/, int* active) {
    *active = primary(device).holds > 0 ? 1 : 0;
    return 0;
}

SIM_EXPORT int cuCtxCreate_v2(GpuContext** result, unsigned /*flags*/, int device) {
    current() = *result = new GpuContext;
    current()->device = device;
    current()->legacy_stream = new Stream(current());
    return 0;
}

SIM_EXPORT int cuCtxDestroy_v2(GpuContext* context) {
    reset(*context);
    if (current() == context) current() = nullptr;
    return 0;
}

SIM_EXPORT int cuCtxSetCurrent(GpuContext* context) {
    current() = context;
    return 0;
}

SIM_EXPORT int cuCtxPushCurrent_v2(GpuContext* context) {
    pushed_down().push_back(std::exchange(current(), context));
    return 0;
}

SIM_EXPORT int cuCtxPopCurrent_v2(GpuContext** context) {
    if (current() == nullptr) return 201;
    if (context != nullptr) *context = current();
    current() = pushed_down().empty() ? nullptr : pushed_down().back();
    if (!pushed_down().empty()) pushed_down().pop_back();
    return 0;
}

SIM_EXPORT int cuCtxGetCurrent(GpuContext** context) {
    *context = current();
    return has_started() ? 0 : 3;
}

SIM_EXPORT int cuCtxGetDevice(int* device) {
    if (current() == nullptr) return 201;
    *device = current()->device;
    return 0;
}

SIM_EXPORT int cuCtxSynchronize() {
    if (const int code = trouble()) return code;
    if (const int code = fault("cuCtxSynchronize", current()->gpu)) return code;
    drain(*current());
    return trouble();
}

SIM_EXPORT int cuModuleLoadData(Member** module, const char* image) {
    if (const int code = trouble()) return code;
    if (std::getenv("CUDA_DISABLE_PTX_JIT") != nullptr) return 223;
    if (std::getenv("CUDA_CACHE_DISABLE") == nullptr) std::ofstream(folder() + "/state/jit-cache").put('x');
    constexpr std::string_view directive = ".target sm_";
    const auto target = std::string_view(image).find(directive);
    if (target != std::string_view::npos && std::stoi(image + target + directive.size()) > capability())
        return refuse("cuModuleLoadData", 218, "No device code available for GPU ISA 90");
    *module = new Member(current());
    return fault("cuModuleLoadData");
}

SIM_EXPORT int cuModuleGetFunction(Function** function, Member* module, const char* name) {
    if (module->is_stale()) return 400;
    if (std::string_view(name) == "absent") return 500;
    if (std::string_view(name).ends_with("sm100")) return 209;
    *function = new Function{*module, name};
    return 0;
}

SIM_EXPORT int cuOccupancyMaxPotentialBlockSize(int* grid, int* block, Function* function) {
    if (function->is_stale()) return 400;
    *grid = *block = 256;
    return 0;
}
