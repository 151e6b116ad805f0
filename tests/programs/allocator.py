"""The real allocator of another PyTorch release, without the rest of it: `allocator.py FOLDER NAME`.

FOLDER has that release's libc10.so and libc10_cuda.so.
"""

import ctypes
import sys
from ctypes import c_void_p

folder = sys.argv[1]
library = ctypes.CDLL(f"{folder}/libc10_cuda.so")
glue = ctypes.CDLL(f"{folder}/glue.so")
glue.make_tensor.restype = c_void_p
glue.make_tensor.argtypes = [ctypes.c_size_t]


def piles_up():
    kept = []
    while tensor := glue.make_tensor(32 << 20):  # here
        kept.append(tensor)
    sys.exit(1)


glue.start(ctypes.c_double(0.01))
globals()[sys.argv[2]]()
