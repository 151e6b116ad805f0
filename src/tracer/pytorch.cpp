// Functions that one of PyTorch's libraries calls in another, so that we can stand between them. Their names spell out
// their parameters, so a PyTorch in which one differs simply never calls ours.
#include "base/clock.hpp"
#include "tracer/guard/guard.hpp"
#include "tracer/hooks.hpp"
#include "tracer/memory.hpp"

#define REPORT_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define REPORT_REFUSAL "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
#define RUN_BACKWARD "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_"
#define RUN_BACKWARD_WITH_FLAG RUN_BACKWARD "b"
#define RUN_OPERATION                                                                                                  \
    "_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEEPNS0_4NodeERNS0_11InputBufferERKS2_" \
    "INS0_10ReadyQueueEE"

namespace cuwhy::tracer {

struct TorchDevice {
    std::int8_t type;
    std::int8_t index;

    [[nodiscard]] bool is_cuda() const { return type == 1; }
    [[nodiscard]] Word as_owner() const { return static_cast<std::uint8_t>(index) + Word{1}; }
};

/// A std::vector, returned through memory.
struct TorchList {
    std::array<void*, 3> words;
};

struct TorchNode {
    const void* const* virtual_functions;
};

namespace {

template <typename Function>
Function* pytorchs_own(Function& /*type*/, const char* symbol, const char* library, const void* caller) {
    static constinit std::atomic<void*> known;  // one for each function, as their types differ
    if (known.load(std::memory_order_relaxed) == nullptr) {
        void* found = find_behind_us(symbol, caller);
        known = found != nullptr ? found : symbol_in(library, symbol);
    }
    return reinterpret_cast<Function*>(known.load(std::memory_order_relaxed));
}

HOT_PATH void note_tensor(Process& process, Word address, std::int64_t bytes, std::size_t reserved,
                          TorchDevice device) {
    process.reserved_by_pytorch.store(reserved, std::memory_order_relaxed);
    if (process.guard != nullptr && (bytes < 0 || !std::exchange(this_thread.is_padding, false)))
        process.guard->tensors().note_usage(address, bytes);
    if (bytes < 0) {
        note_peak(process, process.tensors, true);
        return process.tensors.remove(address);
    }
    process.tensors.add(address, device.as_owner(), static_cast<std::uint64_t>(bytes), process.places.in_python());
    if (process.was_refused.load(std::memory_order_relaxed) && process.was_refused.exchange(false))
        std::atomic_ref(process.record->refusal.was_followed) = 1;
    note_peak(process, process.tensors, false);
}

void note_refusal(Process& process, std::int64_t bytes, std::size_t reserved, TorchDevice device) {
    this_thread.is_padding = false;
    const Driver* driver = process.driver;
    if (driver == nullptr) return;
    process.reserved_by_pytorch = reserved;
    const GpuMemory memory = measure_gpu_memory(process, *driver, device.index);
    note_holders(process, device.as_owner(), driver->current_context());
    const Place place = process.places.here();
    const std::lock_guard lock(process.mutex);
    Refusal& refusal = process.record->refusal;
    refusal.time = wall_clock();
    refusal.bytes = static_cast<std::uint64_t>(bytes);
    refusal.launches_before = process.record->activity.launches;
    std::atomic_ref(refusal.was_followed) = 0;
    process.was_refused = true;
    refusal.memory = memory;
    write_place(refusal.place, place);
    ++refusal.count;
    ++process.record->activity.changes;
}

}  // namespace

#pragma GCC visibility push(default)
void report_usage(void* address, std::int64_t bytes, std::size_t allocated, std::size_t reserved,
                  TorchDevice device) asm(REPORT_USAGE);
void report_refusal(std::int64_t bytes, std::size_t allocated, std::size_t reserved,
                    TorchDevice device) asm(REPORT_REFUSAL);
TorchList run_backward(void* engine, void* roots, void* inputs, bool keep, bool create, bool accumulate,
                       void* outputs) asm(RUN_BACKWARD);
TorchList run_backward_with_flag(void* engine, void* roots, void* inputs, bool keep, bool create, bool accumulate,
                                 void* outputs, bool flag) asm(RUN_BACKWARD_WITH_FLAG);
void run_operation(void* engine, void* task, TorchNode* node, void* inputs, void* queue) asm(RUN_OPERATION);
#pragma GCC visibility pop

HOT_PATH void report_usage(void* address, std::int64_t bytes, std::size_t allocated, std::size_t reserved,
                           TorchDevice device) {
    if (device.is_cuda())
        with_process(
            [&](Process& process) { note_tensor(process, reinterpret_cast<Word>(address), bytes, reserved, device); });
    if (auto* own = pytorchs_own(report_usage, REPORT_USAGE, "libc10.so", __builtin_return_address(0)))
        own(address, bytes, allocated, reserved, device);
}

void report_refusal(std::int64_t bytes, std::size_t allocated, std::size_t reserved, TorchDevice device) {
    if (device.is_cuda()) with_process([&](Process& process) { note_refusal(process, bytes, reserved, device); });
    if (auto* own = pytorchs_own(report_refusal, REPORT_REFUSAL, "libc10.so", __builtin_return_address(0)))
        own(bytes, allocated, reserved, device);
}

TorchList run_backward(void* engine, void* roots, void* inputs, bool keep, bool create, bool accumulate,
                       void* outputs) {
    if (this_thread.process != nullptr) with_process([](Process& process) { process.places.begin_backward(); });
    return pytorchs_own(run_backward, RUN_BACKWARD, "libtorch_cpu.so", __builtin_return_address(0))(
        engine, roots, inputs, keep, create, accumulate, outputs);
}

/// Newer releases have one more parameter.
TorchList run_backward_with_flag(void* engine, void* roots, void* inputs, bool keep, bool create, bool accumulate,
                                 void* outputs, bool flag) {
    if (this_thread.process != nullptr) with_process([](Process& process) { process.places.begin_backward(); });
    return pytorchs_own(run_backward_with_flag, RUN_BACKWARD_WITH_FLAG, "libtorch_cpu.so", __builtin_return_address(0))(
        engine, roots, inputs, keep, create, accumulate, outputs, flag);
}

HOT_PATH void run_operation(void* engine, void* task, TorchNode* node, void* inputs, void* queue) {
    Places::set_backward_operation(node->virtual_functions);
    pytorchs_own(run_operation, RUN_OPERATION, "libtorch_cpu.so", __builtin_return_address(0))(engine, task, node,
                                                                                               inputs, queue);
    Places::set_backward_operation(nullptr);
}

}  // namespace cuwhy::tracer
