// What allocator.py needs of PyTorch's allocator, built against that release's own headers.
#include <c10/cuda/CUDACachingAllocator.h>

namespace cache = c10::cuda::CUDACachingAllocator;

extern "C" void start(double fraction) {
    cache::init(1);
    cache::setMemoryFraction(fraction, 0);
}

/// Null if PyTorch refuses. The tensor is never freed.
extern "C" void* make_tensor(std::size_t bytes) {
    try {
        return (new c10::DataPtr(cache::get()->allocate(bytes)))->get();
    } catch (const c10::OutOfMemoryError&) {
        return nullptr;
    }
}
