"""Programs for `cuwhy run`, on the simulator or a real GPU: `scenarios.py NAME [ARGUMENT...]`."""

import ctypes
import os
import subprocess
import sys
import threading
import time
from ctypes import byref, c_int, c_uint64

import driver as cuda

UNMAPPED = 0x1000


def healthy():
    """With the failures that healthy programs provoke, and the calls from which the padding must stay hidden."""
    stream, memory = cuda.new_stream(), cuda.allocate(1001)
    cuda.launch(fill, memory, 1001, value=7, pause_ms=30, stream=stream)
    assert cuda.call("cuStreamQuery", stream) == 600
    cuda.wait(stream)
    assert cuda.make("cuModuleGetFunction", cuda.make("cuModuleLoadData", cuda.PTX.encode()), b"absent") == 0
    assert cuda.call("cuPointerGetAttribute", byref(c_int()), 2, UNMAPPED) == 1
    size = c_uint64()
    assert (cuda.make("cuMemGetAddressRange_v2", byref(size), memory + 9), size.value) == (memory, 1001)
    assert [cuda.make("cuPointerGetAttribute", which, memory + 9) for which in (11, 12)] == [memory, 1001]
    assert memory % 16 == 0
    assert cuda.allocate(1024) % 256 == 0
    for length in range(1, 40):
        block = cuda.make("cuMemAllocAsync", length, stream)
        cuda.launch(fill, block, length, stream=stream)
        assert cuda.call("cuMemFreeAsync", block, stream) == 0
    cuda.make("cuMemAllocManaged", 64, 1)
    print(set(cuda.read(memory, 1001)), cuda.call("cuMemFree_v2", memory), cuda.wait(stream))


def reused():
    for _ in range(3):
        memory, stream = cuda.allocate(64), cuda.new_stream()
        cuda.launch(cuda.kernels()[0], memory, 64, stream=stream)
        assert (cuda.wait(stream), cuda.read(memory, 1)) == (0, b"\1")
        cuda.reset()


def retried():
    size = cuda.memory_left() * 6 // 10
    cached = cuda.allocate(size)
    assert cuda.allocate(size) == 0
    cuda.call("cuMemFree_v2", cached)
    assert cuda.allocate(size)
    while not cuda.allocate(size):
        size = size * 9 // 10


def overrun(offset="0", size="8", kind="plain"):
    stream = cuda.new_stream()
    if kind == "pitched":
        pitch = c_uint64()
        memory = cuda.make("cuMemAllocPitch_v2", byref(pitch), 100, 2, 4) + 2 * pitch.value - 4
    else:
        memory = cuda.make("cuMemAllocAsync", 4, stream) if kind == "ordered" else cuda.allocate(4)
    cuda.allocate(4)
    cuda.launch(innocent, memory, 4, stream=stream)
    if kind == "configured":
        cuda.launch_configured(fill, memory, int(size), stream)
    else:
        cuda.launch(fill, memory + int(offset), int(size), stream=stream)
    cuda.launch(innocent, memory, 4, stream=stream)
    if kind != "unawaited":
        cuda.wait(stream)


def overrun_by_default_stream():
    cuda.launch(fill, cuda.allocate(4), 8, pause_ms=20)
    cuda.launch(innocent)
    cuda.wait()


def overrun_among_streams(overlap):
    first, second = cuda.new_stream(), cuda.new_stream()
    memory = cuda.allocate(4)
    cuda.launch(other, pause_ms=300 * int(overlap), stream=second)
    if not int(overlap):
        cuda.wait(second)
    cuda.launch(fill, memory, 8, pause_ms=50, stream=first)
    cuda.wait(first)
    cuda.launch(innocent, stream=cuda.new_stream())
    cuda.call("cuCtxSynchronize")


def graph(size):
    stream, memory, recorded = cuda.new_stream(), cuda.allocate(4), c_uint64()
    cuda.call("cuStreamBeginCapture_v2", stream, 0)
    cuda.launch(fill, memory, int(size), stream=stream)
    assert cuda.call("cuStreamEndCapture", stream, byref(recorded)) == 0
    cuda.call("cuGraphLaunch", cuda.make("cuGraphInstantiateWithFlags", recorded, 0), stream)
    print(cuda.wait(stream), cuda.read(memory, 4))


def wait_in_capture():
    stream = cuda.new_stream()
    cuda.call("cuStreamBeginCapture_v2", stream, 0)
    cuda.wait(stream)
    cuda.call("cuStreamEndCapture", stream, byref(c_uint64()))


def long_copy():
    print(cuda.call("cuMemcpyHtoD_v2", cuda.allocate(4), b"12345678", 8))


def launch_with(threads):
    cuda.launch(fill, threads=int(threads))
    cuda.launch(innocent)
    cuda.wait()


def fault(kind="address"):
    cuda.launch(other)
    cuda.wait()
    cuda.launch(innocent, pause_ms=100)
    cuda.launch(fill if kind == "address" else insist, UNMAPPED, 4)
    cuda.launch(innocent)
    for _ in range(3):
        cuda.wait()
    cuda.allocate(4)


def second_launch_faults(way):
    stream, memory = cuda.new_stream(), cuda.allocate(4)
    for _ in range(50):
        cuda.launch(fill, memory, 4, stream=stream)
    if way == "among_streams":
        cuda.launch(other, stream=cuda.new_stream())

    def guilty():
        cuda.start()
        cuda.launch(fill, UNMAPPED, 4, pause_ms=300, stream=stream)  # the guilty launch

    thread = threading.Thread(target=guilty)
    (thread.start(), thread.join()) if way == "thread" else guilty()
    cuda.launch(fill, memory, 4, stream=stream)
    cuda.wait(stream)


def fault_beside_another_stream():
    stream = cuda.new_stream()
    cuda.launch(other, pause_ms=2000, stream=cuda.new_stream())
    cuda.launch(fill, UNMAPPED, 4, pause_ms=100, stream=stream)
    cuda.wait(stream)


def fault_in_graph():
    stream, graph = cuda.new_stream(), c_uint64()
    cuda.call("cuStreamBeginCapture_v2", stream, 0)
    cuda.launch(innocent, pause_ms=100, stream=stream)
    cuda.launch(fill, UNMAPPED, 4, stream=stream)
    cuda.call("cuStreamEndCapture", stream, byref(graph))
    cuda.call("cuGraphLaunch", cuda.make("cuGraphInstantiateWithFlags", graph.value, 0), stream)
    cuda.wait(stream)


def unnoticed_fault():
    cuda.launch(fill, UNMAPPED, 4)
    time.sleep(1)


def linger():
    fault()
    time.sleep(60)


def foreign_code():
    cuda.make("cuModuleLoadData", cuda.PTX.replace("6.0", "8.7").replace("sm_50", "sm_100a").encode())


def forked():
    if os.fork() == 0:
        cuda.allocate(4)
        os._exit(0)
    os.wait()


def stale(kind):
    stream, memory, event = cuda.new_stream(), cuda.allocate(64), cuda.make("cuEventCreate", 0)
    cuda.reset()
    {
        "kernel": lambda: cuda.launch(fill),
        "occupancy": lambda: cuda.call(
            "cuOccupancyMaxPotentialBlockSize", byref(c_int()), byref(c_int()), fill, 0, 0, 0
        ),
        "stream": lambda: cuda.wait(stream),
        "event": lambda: cuda.call("cuEventRecord", event, 0),
        "pointer": lambda: cuda.call("cuMemcpyHtoD_v2", memory + 8, b"1234", 4),
    }[kind]()


def freed():
    memory = cuda.allocate(64)
    cuda.call("cuMemFree_v2", memory)
    cuda.call("cuMemcpyHtoD_v2", memory, b"1234", 4)


def released():
    cuda.call("cuDevicePrimaryCtxRelease_v2", 0)
    cuda.allocate(4)


def exhaust():
    size = cuda.memory_left() * 6 // 10
    cuda.allocate(size)
    sys.exit(0 if cuda.allocate(size) else 1)


def allocate(mebibytes):
    sys.exit(0 if cuda.allocate(int(mebibytes) << 20) else 1)


def crowded():
    cuda.allocate(cuda.memory_left() * 8 // 10)
    subprocess.run([sys.executable, __file__, "allocate", str(cuda.memory_left() >> 19)], check=False)


def contexts():
    for _ in range(2):
        context = cuda.make("cuCtxCreate_v2", 0, 0)
        memory = cuda.allocate(4)
        cuda.launch(cuda.kernels()[0], memory, 4)
        print(cuda.read(memory, 4))
    cuda.call("cuCtxDestroy_v2", context)


def threads():
    def work(value):
        cuda.start()
        stream = cuda.new_stream()
        for size in range(1, 60):
            memory = cuda.allocate(size)
            cuda.launch(fill, memory, size, value, stream=stream)
            results.add((cuda.wait(stream), cuda.read(memory, size) == bytes([value]) * size))
            cuda.call("cuMemFree_v2", memory)

    results = set()
    workers = [threading.Thread(target=work, args=(value,)) for value in range(1, 5)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, workers))
    print(results)


def share():
    memory, handle = cuda.allocate(100), cuda.IpcHandle()
    cuda.launch(fill, memory, 100, value=3)
    assert (cuda.wait(), cuda.call("cuIpcGetMemHandle", byref(handle), memory)) == (0, 0)
    subprocess.run([sys.executable, __file__, "borrow", bytes(handle).hex()], check=True)
    print(cuda.read(memory, 5), cuda.call("cuMemFree_v2", memory))


def borrow(handle):
    memory = cuda.make("cuIpcOpenMemHandle_v2", cuda.IpcHandle.from_buffer_copy(bytes.fromhex(handle)), 1)
    print(set(cuda.read(memory, 100)), flush=True)
    cuda.call("cuMemcpyHtoD_v2", memory, b"back", 4)
    assert (cuda.call("cuCtxSynchronize"), cuda.call("cuIpcCloseMemHandle", memory)) == (0, 0)


def stray(access, offset, kind="plain"):
    stream, kernel = cuda.new_stream(), cuda.peek() if access == "read" else fill
    memory = cuda.make("cuMemAllocAsync", 4000, stream) if kind == "ordered" else cuda.allocate(4000)  # the strayed
    cuda.launch(kernel, memory, 4000, stream=stream)
    if offset == "freed":
        cuda.call("cuMemFreeAsync" if kind == "ordered" else "cuMemFree_v2", memory, stream)  # the early free
        cuda.make("cuMemAllocAsync", 4000, stream)
    start, size = (0, 4) if offset == "freed" else (int(offset), 1) if int(offset) < 0 else (0, int(offset) + 1)
    cuda.launch(kernel, memory + start, size, stream=stream)  # the stray launch
    cuda.launch(innocent, stream=stream)
    print(cuda.wait(stream))


def reused_across_streams():
    """A late write on one stream must not reach the next use of that memory on another."""
    first, second = cuda.new_stream(), cuda.new_stream()
    blocks = [cuda.make("cuMemAllocAsync", 4, first) for _ in range(40)]
    cuda.wait(first)
    cuda.launch(fill, blocks[0], 4, value=1, pause_ms=500, stream=second)
    for block in blocks:
        cuda.call("cuMemFreeAsync", block, first)
    early = cuda.make("cuMemAllocAsync", 4, first)
    cuda.wait(second)
    print(early in blocks, cuda.make("cuMemAllocAsync", 4, first) == blocks[0])


def fill_the_card(count):
    """Many small allocations, and then nearly all that the card would have left without cuwhy."""
    size = cuda.memory_left() - (256 << 20)
    blocks = [cuda.allocate(100) for _ in range(int(count))]
    for number, block in enumerate(blocks):
        cuda.call("cuMemcpyHtoD_v2", block, bytes([number % 256]), 1)
    has_room = cuda.memory_left() > size, cuda.allocate(size) != 0
    print(*has_room, all(cuda.read(block, 1)[0] == number % 256 for number, block in enumerate(blocks)))


def flood(guilty):
    memory = cuda.allocate(4)
    for number in range(2000):
        cuda.launch(fill, memory, 8 if number == int(guilty) else 4)
    cuda.launch(innocent, memory, 4)


def give_up(library, mebibytes=1):
    ctypes.CDLL(library)
    cuda.allocate(int(mebibytes) << 20)
    sys.exit(1)


def fail_then(ending):
    cuda.launch(fill, threads=0)
    if ending == "sleep":
        print(flush=True)
        time.sleep(60)
    os.kill(os.getpid(), int(ending))


def rank(seconds, role):
    cuda.launch(other)
    cuda.wait()
    if role == "absent":
        time.sleep(float(seconds))
    else:
        cuda.launch(fill, pause_ms=int(float(seconds) * 1000))
        cuda.wait()


def ranks(*commands):
    """Each argument is one rank's scenario."""
    children = [
        subprocess.Popen([sys.executable, __file__, *command.split()], env={**os.environ, "RANK": str(number)})
        for number, command in enumerate(commands)
    ]
    sys.exit(max(child.wait() for child in children))


def after(seconds, name, *arguments):
    time.sleep(float(seconds))
    globals()[name](*arguments)


if __name__ == "__main__":
    if sys.argv[1] != "ranks":
        cuda.start()
        fill, innocent, other, insist = cuda.kernels()
    globals()[sys.argv[1]](*sys.argv[2:])
