"""Just enough of the driver API for the scenarios. Like the programs that they stand for, it checks no result."""

import ctypes
import os
import re
from ctypes import byref, c_int, c_uint, c_uint64

FILL = """
.visible .entry NAME(.param .u64 p_to, .param .u32 p_bytes, .param .u32 p_value, .param .u32 p_pause)
{
    .reg .pred p;
    .reg .b32 bytes, value, pause;
    .reg .b64 to, now, until;
    ld.param.u64 to, [p_to];
    ld.param.u32 bytes, [p_bytes];
    ld.param.u32 value, [p_value];
    ld.param.u32 pause, [p_pause];
    mov.u64 until, %globaltimer;
    mad.wide.u32 until, pause, 1000000, until;
WAIT:
    mov.u64 now, %globaltimer;
    setp.lt.u64 p, now, until;
    @p bra WAIT;
NEXT:
    setp.eq.u32 p, bytes, 0;
    @p ret;
    st.global.u8 [to], value;
    add.u64 to, to, 1;
    sub.u32 bytes, bytes, 1;
    bra NEXT;
}
"""
INSIST = """
.extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
.global .b8 text[3] = {110, 111, 0};
.visible .entry _Z6insistPcjjj(.param .u64 p_to, .param .u32 p_bytes, .param .u32 p_value, .param .u32 p_pause)
{
    .reg .b64 at;
    cvta.global.u64 at, text;
    call.uni __assertfail, (at, at, 1, at, 1);
    ret;
}
"""
KERNELS = {name: f"_Z{len(name)}{name}Pcjjj" for name in ["fill", "innocent", "other", "insist"]}
PTX = ".version 6.0\n.target sm_50\n.address_size 64\n" + INSIST
PTX += "".join(FILL.replace("NAME", KERNELS[name]) for name in ["fill", "innocent", "other"])
PEEK = "_Z4peekPcjjj"
PTX += FILL.replace("NAME", PEEK).replace("st.global.u8 [to], value", "ld.volatile.global.u8 value, [to]")
NON_BLOCKING = 1

library = ctypes.CDLL("libcuda.so.1")
# dlsym, or cuGetProcAddress in its first version, its second, or with per-thread default streams.
ROUTE = os.environ.get("ROUTE", "dlsym")


class IpcHandle(ctypes.Structure):
    _fields_ = (("words", c_uint64 * 8),)


def find(symbol):
    if ROUTE == "dlsym":
        return getattr(library, symbol)
    found, name = ctypes.c_void_p(), re.sub(r"_v\d$", "", symbol).encode()
    if ROUTE == "first":
        library.cuGetProcAddress(name, byref(found), 11030 + 10 * ("WithFlags" in symbol), c_uint64(0))
    else:
        library.cuGetProcAddress_v2(name, byref(found), 11060, c_uint64(2 * (ROUTE == "per-thread")), byref(c_int()))
    return ctypes.CFUNCTYPE(c_int)(found.value)


def call(symbol, *arguments):
    return find(symbol)(*(c_uint64(word) if isinstance(word, int) else word for word in arguments))


def make(symbol, *arguments):
    made = c_uint64()
    call(symbol, byref(made), *arguments)
    return made.value


def start():
    call("cuInit", 0)
    call("cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", 0))


def reset():
    call("cuDevicePrimaryCtxReset_v2", 0)
    start()


def kernels():
    module = make("cuModuleLoadData", PTX.encode())
    return [make("cuModuleGetFunction", module, symbol.encode()) for symbol in KERNELS.values()]


def peek():
    """A kernel that reads where the others write."""
    return make("cuModuleGetFunction", make("cuModuleLoadData", PTX.encode()), PEEK.encode())


def allocate(size):
    return make("cuMemAlloc_v2", size)


def new_stream():
    return make("cuStreamCreate", NON_BLOCKING)


def parameters(*values):
    kept = [c_uint64(value) for value in values]
    pointers = (ctypes.c_void_p * len(kept))(*map(ctypes.addressof, kept))
    pointers.kept = kept
    return pointers


def launch(kernel, to=0, size=0, value=1, pause_ms=0, stream=0, threads=1):
    return call("cuLaunchKernel", kernel, 1, 1, 1, threads, 1, 1, 0, stream, parameters(to, size, value, pause_ms), 0)


def launch_configured(kernel, to, size, stream):
    configuration = (c_uint * 14)(1, 1, 1, 1, 1, 1, 0, 0, stream & 0xFFFFFFFF, stream >> 32)
    return call("cuLaunchKernelEx", configuration, kernel, parameters(to, size, 1, 0), 0)


def wait(stream=0):
    return call("cuStreamSynchronize", stream)


def read(address, size):
    data = ctypes.create_string_buffer(size)
    call("cuMemcpyDtoH_v2", data, address, size)
    return data.raw


def memory_left():
    return make("cuMemGetInfo_v2", byref(c_uint64()))
