"""Ranks over the simulator's NCCL: `nccl_ranks.py LIBRARY KIND [RANK...]` starts these of the job's four, or all.

The line to blame for each kind ends in a comment that names it.
"""

import ctypes
import os
import subprocess
import sys
import threading
import time
from ctypes import c_size_t, c_void_p

import driver as cuda

LIBRARY, KIND, *RANKS = sys.argv[1:]
UINT8, FLOAT16, FLOAT32 = 1, 6, 7


class Id(ctypes.Structure):
    _fields_ = (("path", ctypes.c_char * 128),)


def work(rank):
    def happens(kind, whom):
        return (kind, whom, 5) == (KIND, rank, step)

    cuda.start()
    nccl, kernel, group = ctypes.CDLL(LIBRARY), cuda.kernels()[0], c_void_p()
    launch = cuda.find("cuLaunchKernel")
    nccl.ncclCommInitRank(ctypes.byref(group), 4, Id(b"communicator"), rank)
    for step in range(30):
        if happens("stuck", 2) or happens("timeout", 2):
            threading.Event().wait()  # guilty: stuck timeout
        if happens("uneven", 1):
            return
        if happens("timeout", 0):
            threading.Timer(4, time_out).start()
        if happens("save", 0):
            save()
        if (KIND, rank) in [("slow", 1), ("turns", step % 4)]:
            time.sleep(0.15)  # guilty: slow
        pause = 60_000 if happens("kernel", 3) else 150 if (KIND, rank) == ("slow-gpu", 2) else 0
        given = cuda.parameters(0, 0, 0, pause)
        launch(c_void_p(kernel), *[1] * 6, 0, None, given, None)  # guilty: kernel slow-gpu
        if happens("order", 0):
            nccl.ncclBroadcast(None, None, c_size_t(4), FLOAT32, 0, group, None)  # guilty: order
        elif KIND in ("root", "bytes"):
            count, kind = (16, UINT8) if happens("bytes", 1) else (4, FLOAT32)
            nccl.ncclBroadcast(None, None, c_size_t(count), kind, happens("root", 3), group, None)  # guilty: root
        else:
            count, kind = 8 if happens("size", 1) else 64, FLOAT16 if happens("type", 2) else FLOAT32
            nccl.ncclAllReduce(None, None, c_size_t(count), kind, 0, group, None)  # guilty: size type
        cuda.wait()


def save():
    with open("checkpoint", "wb", buffering=0) as file:
        for _ in range(100):
            file.write(bytes(1 << 16))
            time.sleep(0.05)


def time_out():
    work = "WorkNCCL(SeqNum=6, OpType=ALLREDUCE, NumelIn=64, NumelOut=64, Timeout(ms)=4000)"
    print(f"[Rank 0] Watchdog caught collective operation timeout: {work} ran for 4001 milliseconds before timing out.")
    sys.stdout.flush()
    os._exit(1)


if "RANK" in os.environ:
    work(int(os.environ["RANK"]))
else:
    environments = [{**os.environ, "RANK": rank, "WORLD_SIZE": "4"} for rank in RANKS or "0123"]
    children = [subprocess.Popen([sys.executable, *sys.argv], env=environment) for environment in environments]
    code = children[0].wait()
    for child in children:
        child.terminate() if code else child.wait()
    sys.exit(code)
