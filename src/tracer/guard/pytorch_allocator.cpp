// PyTorch's allocator stays in charge: its cache, statistics, errors, graphs and sharing all see an ordinary tensor
// that is a little longer. A fenced tensor lies elsewhere, and that ordinary one is its shadow.
#include "tracer/guard/pytorch_allocator.hpp"

#include <cstdlib>
#include <cstring>
#include <typeinfo>

#include "tracer/guard/guard.hpp"
#include "tracer/session.hpp"

namespace cuwhy::tracer {
namespace {

/// c10::DataPtr, which is returned through memory.
struct DataPointer {
    void* data;
    void (*deleter)(void*);
    void* context;
    std::int8_t device_type;
    std::int8_t device;
};

/// c10::cuda::CUDAStream.
struct TorchStream {
    std::array<Word, 2> words;
};

struct TorchAllocator {  // NOLINT(*-special-member-functions): only its type's name is read
    virtual ~TorchAllocator() = 0;
};

struct PyTorch {
    DataPointer (*allocate)(void* allocator, std::size_t bytes);
    TorchStream (*current_stream)(std::int8_t device);
    Word (*handle_of)(const TorchStream* stream);
};
PyTorch pytorch;

RARELY_CALLED bool is_set(const char* variable, const char* part) {
    const char* value = std::getenv(variable);
    return value != nullptr && std::strstr(value, part) != nullptr;
}

/// A pool of the program's own is there for the kind of memory that it gives, which a fence would replace.
bool is_ordinary_memory(Process& process, const DataPointer& tensor) {
    static const bool is_expandable = is_set("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True") ||
                                      is_set("PYTORCH_ALLOC_CONF", "expandable_segments:True");
    int device = -1;
    const Driver* driver = process.driver;
    if (driver == nullptr || driver->get_device(&device) != cu::success || device != tensor.device) return false;
    const std::lock_guard lock(process.mutex);
    const Object* segment = process.objects.find(ObjectKind::memory, reinterpret_cast<Word>(tensor.data));
    return segment != nullptr && segment->alive ? calls[segment->made_by].effect == Effect::allocate : is_expandable;
}

HOT_PATH Shadow take_back(Process& process, Word start) {
    return process.fences->take_back(start, 0, 0, process.places.in_python());
}

HOT_PATH void free_fenced(void* data) {
    Shadow shadow;
    with_process([&](Process& process) { shadow = take_back(process, reinterpret_cast<Word>(data)); });
    shadow.free();
}

HOT_PATH void adopt(Process& process, DataPointer& tensor, std::size_t bytes) {
    this_thread.is_padding = false;
    if (tensor.data == nullptr || tensor.context != tensor.data) return;
    const TorchStream current = pytorch.current_stream(tensor.device);
    const Word stream = std::max(pytorch.handle_of(&current), Invocation::legacy_stream);
    Place place = process.tensors.place_of(reinterpret_cast<Word>(tensor.data));
    const Word fenced = process.fences != nullptr && is_ordinary_memory(process, tensor)
                            ? process.guard->fence_tensor(bytes, stream, place, {tensor.deleter, tensor.context})
                            : 0;
    if (fenced == 0)
        return process.guard->guard_tensor(reinterpret_cast<Word>(tensor.data), bytes, stream, std::move(place), true);
    tensor.data = tensor.context = reinterpret_cast<void*>(fenced);
    tensor.deleter = free_fenced;
}

/// PyTorch's exceptions pass through here.
HOT_PATH DataPointer allocate_tensor(void* allocator, std::size_t bytes) {
    constexpr std::size_t largest = std::size_t{1} << 59U;
    if (bytes == 0 || bytes > largest) return pytorch.allocate(allocator, bytes);
    with_process([&](Process& process) {
        if (process.fences != nullptr) process.fences->free_shadows_if_short(bytes);
    });
    this_thread.is_padding = true;
    DataPointer tensor = pytorch.allocate(allocator, bytes + tensor_padding);
    with_process([&](Process& process) { adopt(process, tensor, bytes); });
    return tensor;
}

/// Gives the object a copy of its table of virtual functions, with ours in it.
void replace_allocate(TorchAllocator* allocator) {
    constexpr std::size_t before_the_functions = 2;  // its offset and its type
    constexpr std::size_t after_the_destructors = 2;
    static std::array<void*, 160> copy;
    auto*& table = *reinterpret_cast<void***>(allocator);
    std::copy_n(table - before_the_functions, copy.size(), copy.begin());
    void*& entry = copy[before_the_functions + after_the_destructors];
    pytorch.allocate = reinterpret_cast<decltype(pytorch.allocate)>(entry);
    entry = reinterpret_cast<void*>(allocate_tensor);
    std::atomic_ref(table).store(&copy[before_the_functions]);
}

}  // namespace

void guard_pytorch_allocator(Process& process) {
    static constinit std::atomic<bool> is_replaced;
    // Without its cache, each tensor is one of the driver's allocations.
    if (session()->keeps_pools != 0 || std::getenv("PYTORCH_NO_CUDA_MEMORY_CACHING") != nullptr) return;
    if (!is_replaced) {
        const auto find = [](const char* name) { return symbol_in("libc10_cuda.so", name); };
        const auto* chosen = static_cast<TorchAllocator**>(find("_ZN3c104cuda20CUDACachingAllocator9allocatorE"));
        void* current_stream = find("_ZN3c104cuda20getCurrentCUDAStreamEa");
        void* handle_of = find("_ZNK3c104cuda10CUDAStream6streamEv");
        TorchAllocator* allocator = chosen != nullptr ? *chosen : nullptr;
        if (allocator == nullptr || current_stream == nullptr || handle_of == nullptr ||
            std::strstr(typeid(*allocator).name(), "NativeCachingAllocator") == nullptr || is_replaced.exchange(true))
            return;
        pytorch.current_stream = reinterpret_cast<decltype(pytorch.current_stream)>(current_stream);
        pytorch.handle_of = reinterpret_cast<decltype(pytorch.handle_of)>(handle_of);
        replace_allocate(allocator);
    }
    std::atomic_ref(process.record->guards_tensors) = 1;
}

}  // namespace cuwhy::tracer
