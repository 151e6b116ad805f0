"""Asks the driver about this process's primary contexts. It loads no driver and makes no context."""

from __future__ import annotations

import ctypes
import os
from ctypes import CDLL  # by name, since a test may have replaced it

NOT_READY = 600


def call_on_each_gpu(function: str, *arguments: object) -> list[int]:
    """Its result on each device that is in use."""
    try:
        cuda = CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return []
    flags, is_active = ctypes.c_uint(), ctypes.c_int()
    context, current = ctypes.c_void_p(), ctypes.c_void_p()
    count = ctypes.c_int()
    # This call is not traced, so it is no failure where CUDA has not been started.
    if cuda.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(is_active)) != 0:
        return []
    cuda.cuDeviceGetCount(ctypes.byref(count))
    results = []
    for device in range(count.value):
        if cuda.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(is_active)) != 0:
            continue
        if not is_active.value:
            continue
        if refusal := cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device):
            results.append(refusal)
            continue
        cuda.cuCtxGetCurrent(ctypes.byref(current))
        if current.value == context.value:
            results.append(cuda[function](*arguments))
        elif refusal := cuda.cuCtxPushCurrent_v2(context):
            results.append(refusal)
        else:
            results.append(cuda[function](*arguments))
            cuda.cuCtxPopCurrent_v2(ctypes.byref(context))
        cuda.cuDevicePrimaryCtxRelease_v2(device)
    return results


def wait_for_gpus() -> bool:
    """Whether any wait failed. After it, a kernel's fault has shown."""
    return any(call_on_each_gpu("cuCtxSynchronize"))


def are_gpus_usable() -> bool | None:
    """None if this process uses none that can be asked. It does not wait for running kernels."""
    results = call_on_each_gpu("cuStreamQuery", None)
    return all(result in (0, NOT_READY) for result in results) if results else None
