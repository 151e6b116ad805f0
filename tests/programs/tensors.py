"""Tensors from the simulator's stand-in for PyTorch's allocator: `tensors.py SIMULATOR_FOLDER NAME [ARGUMENT...]`."""

import ctypes
import sys
from ctypes import c_size_t, c_uint64, c_void_p

import driver as cuda

allocator = ctypes.CDLL(f"{sys.argv[1]}/libc10_cuda.so")
allocator.make_tensor.restype = ctypes.POINTER(c_uint64)
cuda.start()
fill, innocent, other, _ = cuda.kernels()


class Tensor:
    def __init__(self, size, stream=0):
        self.pointer = allocator.make_tensor(c_size_t(size), c_void_p(stream))
        self.address = self.pointer[0]

    def free(self):
        allocator.free_tensor(self.pointer)


def steps():
    """Each tensor is filled to its very end, and its memory is then used by one of another size."""
    kept = Tensor(512)
    cuda.launch(fill, kept.address, 512, value=7)
    for size in list(range(1, 2000, 37)) * 2:
        tensor = Tensor(size)
        cuda.launch(fill, tensor.address, size)
        tensor.free()
    print(set(cuda.read(kept.address, 512)), allocator.count_blocks())


def overrun(position, offset, size):
    tensors = [Tensor(512), Tensor(512), Tensor(512)]
    tensor = tensors[int(position)]
    cuda.launch(innocent, tensor.address, 512)
    cuda.launch(fill, tensor.address + int(offset), int(size))
    tensor.free()
    cuda.launch(innocent, Tensor(1024).address, 1024)
    cuda.wait()


def overrun_in_graph():
    stream, tensor, graph = cuda.new_stream(), Tensor(512), c_uint64()
    cuda.call("cuStreamBeginCapture_v2", stream, 0)
    cuda.launch(innocent, tensor.address, 512, stream=stream)
    cuda.launch(fill, Tensor(100, stream).address, 104, stream=stream)
    cuda.call("cuStreamEndCapture", stream, ctypes.byref(graph))
    executable = cuda.make("cuGraphInstantiateWithFlags", graph.value, 0)
    for _ in range(3):
        cuda.call("cuGraphLaunch", executable, stream)
        cuda.wait(stream)


def overrun_by(symbol):
    module = cuda.make("cuModuleLoadData", cuda.PTX.encode())
    cuda.launch(cuda.make("cuModuleGetFunction", module, symbol.encode()), Tensor(512).address, 516)
    cuda.wait()


def foreseen():
    """A kernel is given a number that only later becomes a tensor's address."""
    first, second = Tensor(512), Tensor(512)
    guess = 2 * second.address - first.address
    for page in range(-8, 8):
        cuda.launch(innocent, guess + (page << 21), 0)
    third = Tensor(512)
    print(abs(third.address - guess) < 7 << 21)
    cuda.launch(fill, third.address - 4, 8)
    cuda.wait()


def long_copy():
    cuda.call("cuMemcpyHtoD_v2", Tensor(4).address, b"12345678", 8)


def freed():
    tensor = Tensor(512)
    tensor.free()
    Tensor(512)
    cuda.launch(fill, tensor.address, 4)
    cuda.wait()


def beside_a_vendor(library, access, size, then):
    """The vendor's library launches a kernel, and then the program's own reads."""
    tensor, peek = Tensor(512), cuda.peek()
    kernel = cuda.peek() if access == "read" else fill
    ctypes.CDLL(library).launch(c_void_p(kernel), cuda.parameters(tensor.address, int(size), 1, 0))
    print(cuda.wait(), flush=True)
    cuda.launch(peek, tensor.address, int(then))
    print(cuda.wait())


def short_of_memory():
    tensor = Tensor(1 << 20)
    cuda.launch(fill, tensor.address, 4, value=7)
    cuda.allocate(cuda.memory_left() - (100 << 20))
    Tensor(1 << 20)
    print(cuda.read(tensor.address, 1), allocator.count_blocks())


globals()[sys.argv[2]](*sys.argv[3:])
