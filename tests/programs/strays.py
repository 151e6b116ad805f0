"""Frameworks' kernels that stray from their tensors: `strays.py NAME [graph]`. Comments mark the lines to blame."""

import sys

import torch
import triton
import triton.language as tl

SHIFT = """
extern "C" __global__ void shift(const float* from, float* to, int count, int ahead, int behind) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < count) to[at + behind] = from[at + ahead];
}
"""


@triton.jit
def copy(source, target, masks_load: tl.constexpr, masks_store: tl.constexpr):
    at = tl.arange(0, 1024)
    values = tl.load(source + at, mask=at < (1000 if masks_load else 1024))  # guilty: triton_read triton_freed
    tl.store(target + at, values, mask=at < (1000 if masks_store else 1024))


def launch(work):
    if "graph" in sys.argv:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            work()
        graph.replay()
    else:
        work()
    torch.cuda.synchronize()


def with_triton(masks_load, masks_store):
    source = torch.ones(1000, device="cuda")  # guilty: triton_read-tensor
    target = torch.zeros(1000, device="cuda")  # guilty: triton_write-tensor
    # cuBLAS has had both, and the kernel is loaded.
    (source[None] @ target[:, None]).item()
    copy[(1,)](torch.ones(1024, device="cuda"), torch.ones(1024, device="cuda"), masks_load, masks_store)
    masks = masks_load, masks_store
    launch(lambda: copy[(1,)](source, target, *masks))  # guilty: triton_read-launch triton_write-launch


def triton_read():
    with_triton(False, True)


def triton_write():
    with_triton(True, False)


def triton_freed():
    class Borrowed:
        def __init__(self, tensor):
            self.dtype, address = tensor.dtype, tensor.data_ptr()
            self.data_ptr = lambda: address

    source = torch.ones(1000, device="cuda")  # guilty: triton_freed-tensor
    borrowed = Borrowed(source)
    del source
    copy[(1,)](borrowed, torch.zeros(1000, device="cuda"), True, True)  # guilty: triton_freed-launch
    torch.cuda.synchronize()


def extension_read():
    from torch.utils.cpp_extension import load_inline

    host = """#include <ATen/core/Tensor.h>
    #include <torch/library.h>
    void launch(const float* from, float* to, long count, long stream);
    void run(const at::Tensor& from, const at::Tensor& to, int64_t stream) {
        launch(from.data_ptr<float>(), to.data_ptr<float>(), to.numel(), stream);
    }
    TORCH_LIBRARY(strays, library) { library.def("shift", run); }"""
    device = (
        SHIFT
        + """void launch(const float* from, float* to, long count, long stream) {
        shift<<<4, 256, 0, (cudaStream_t)stream>>>(from, to, count, 1, 0);
    }"""
    )
    load_inline(
        "strays", host, device, extra_cuda_cflags=["-lineinfo"], is_python_module=False, no_implicit_headers=True
    )
    source = torch.ones(1000, device="cuda")  # guilty: extension_read-tensor
    target, shift, stream = torch.zeros(1000, device="cuda"), torch.ops.strays.shift, torch.cuda.current_stream
    launch(lambda: shift(source, target, stream().cuda_stream))  # guilty: extension_read-launch


def with_cupy(ahead, behind):
    import cupy

    shift, stream = cupy.RawKernel(SHIFT, "shift", options=("-lineinfo",)), cupy.cuda.Stream(non_blocking=True)
    shift.compile()
    source = cupy.ones(1024, cupy.float32)  # guilty: cupy_read-tensor
    target = cupy.zeros(1024, cupy.float32)  # guilty: cupy_write-tensor
    cupy.cuda.Device().synchronize()
    arguments = (source, target, *map(cupy.int32, (1024, ahead, behind)))
    with stream:
        if "graph" in sys.argv:
            stream.begin_capture()
        shift((4,), (256,), arguments)  # guilty: cupy_read-launch cupy_write-launch
        if "graph" in sys.argv:
            stream.end_capture().launch()
    stream.synchronize()


def cupy_read():
    with_cupy(1, 0)


def cupy_write():
    with_cupy(0, 1)


globals()[sys.argv[1]]()
