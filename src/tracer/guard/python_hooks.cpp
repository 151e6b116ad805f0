#include "tracer/guard/python_hooks.hpp"

#include "tracer/guard/guard.hpp"
#include "tracer/session.hpp"

namespace cuwhy::tracer {
namespace {

/// It is given `PACKAGE`, `PADDING`, and the address of `serve_python` as `SERVE`.
constexpr std::string_view hook_source = R"(
import contextlib, sys

FENCE, GUARD, FREE, NO_FENCE, IS_FENCED = range(5)

def guard_cupy(cupy, serve):
    cuda = cupy.cuda
    from_pool = cuda.get_allocator()

    class Array:
        __slots__ = "address", "padded"
        def __del__(self, serve=serve, free=FREE):
            if self.address:
                serve(free, self.address, 0, 0)

    def allocate(size):
        if size == 0:
            return from_pool(0)
        stream, array = cuda.get_current_stream().ptr, Array()
        array.address = serve(FENCE, 0, size, stream)
        if not array.address:
            serve(NO_FENCE, 1, 0, 0)
            try:
                array.padded = from_pool(size + PADDING)
            finally:
                serve(NO_FENCE, 0, 0, 0)
            array.address = serve(GUARD, array.padded.ptr, size, stream)
        return cuda.MemoryPointer(cuda.UnownedMemory(array.address, size, array, cuda.runtime.getDevice()), 0)

    cuda.set_allocator(allocate)

def guard_torch(torch, serve):
    share = torch.UntypedStorage._share_cuda_

    # Fenced memory cannot go to another process, and to resize a storage moves it.
    def unfence_and_share(storage):
        if serve(IS_FENCED, storage.data_ptr(), 0, 0):
            serve(NO_FENCE, 1, 0, 0)
            try:
                storage.resize_(storage.nbytes())
            finally:
                serve(NO_FENCE, 0, 0, 0)
        return share(storage)

    torch.UntypedStorage._share_cuda_ = unfence_and_share

# importlib sets this attribute when the package's own code has run.
def set_attribute(spec, name, value):
    object.__setattr__(spec, name, value)
    if name == "_initializing" and not value:
        object.__setattr__(spec, "__class__", type(spec).__base__)
        with contextlib.suppress(Exception):
            import ctypes
            globals()["guard_" + PACKAGE](sys.modules[PACKAGE], ctypes.PYFUNCTYPE(*[ctypes.c_uint64] * 5)(SERVE))

with contextlib.suppress(Exception):
    spec = sys.modules[PACKAGE].__spec__
    spec.__class__ = type("ModuleSpec", (type(spec),), {"__setattr__": set_attribute})
)";

enum class Request : std::uint8_t { fence, guard, free, no_fence, is_fenced };

Word answer_python(Process& process, Request request, Word address, std::uint64_t bytes, Word stream) {
    Guard& guard = *process.guard;
    switch (request) {
        case Request::fence: {
            const Place place = process.fences != nullptr ? process.places.in_python() : nullptr;
            const Word fenced = guard.fence_tensor(bytes, stream, place, {});
            process.driver_memory.add(fenced, 0, bytes, place);
            return fenced;
        }
        case Request::guard:
            guard.guard_tensor(address, bytes, stream, process.places.in_python(), false);
            return address;
        case Request::free:
            guard.tensors().remove(address);
            if (process.fences != nullptr) process.fences->take_back(address, 0, 0, process.places.in_python());
            return 0;
        case Request::no_fence:
            this_thread.wants_no_fence = address != 0;
            return 0;
        default:
            return process.fences != nullptr && process.fences->find(address) ? 1 : 0;
    }
}

Word serve_python(Word request, Word address, std::uint64_t bytes, Word stream) noexcept {
    Word result = static_cast<Request>(request) == Request::guard ? address : 0;
    with_process([&](Process& process) {
        result = answer_python(process, static_cast<Request>(request), address, bytes,
                               std::max(stream, Invocation::legacy_stream));
    });
    return result;
}

}  // namespace

void guard_python_package(std::string_view file) {
    const auto is = [&](std::string_view module) { return file.find(module) != std::string_view::npos; };
    const bool is_cupy = is("/cupy/_core/core.cpython-");
    const bool is_torch = is("/torch/_C.cpython-") && session()->fence != FenceSide::none;
    if (session()->guard == 0 || session()->keeps_pools != 0 || (!is_cupy && !is_torch)) return;
    const auto holds_the_lock = reinterpret_cast<int (*)()>(symbol_in(nullptr, "PyGILState_Check"));
    const auto run = reinterpret_cast<int (*)(const char*, void*)>(symbol_in(nullptr, "PyRun_SimpleStringFlags"));
    if (holds_the_lock == nullptr || run == nullptr || holds_the_lock() == 0) return;
    // In a namespace of its own, and under a name that marks its frames as a library's.
    const std::string code = "exec(compile('''" + std::string(hook_source) +
                             "''', '<frozen cuwhy>', 'exec'), dict(PACKAGE='" + (is_cupy ? "cupy" : "torch") +
                             "', PADDING=" + std::to_string(tensor_padding) +
                             ", SERVE=" + std::to_string(reinterpret_cast<Word>(serve_python)) + "))";
    run(code.c_str(), nullptr);
}

}  // namespace cuwhy::tracer
