"""GPU core dumps in the format of NVIDIA's cudacoredump.h, around cubins that ptxas has really made."""

import struct

import pytest
from support.outcome import PROJECT, run

KERNEL = """
.version 7.0
.target sm_80
.address_size 64
.file 1 "{source}"
.visible .entry {name}(.param .u64 p_at)
{{
    .reg .b32 value;
    .reg .b64 at;
    .loc 1 1 1
    ld.param.u64 at, [p_at];
    .loc 1 2 1
    ld.volatile.global.u32 value, [at];
    .loc 1 3 1
    st.volatile.global.u32 [at], value;
    .loc 1 4 1
    ret;
}}
"""
USER = 0x80000000
OPCODES = {"read": 0x981, "write": 0x986}


def assemble(folder, name):
    ptxas = next(PROJECT.glob("build/tools/lib/*/site-packages/nvidia/cuda_nvcc/bin/ptxas"), None)
    if ptxas is None:
        pytest.skip("needs ptxas: run `make tools`")
    (folder / "kernel.cu").write_text("void kernel(int* at) {\n  int value = *at;\n  *at = value;\n}\n")
    (folder / "kernel.ptx").write_text(KERNEL.format(source=folder / "kernel.cu", name=name))
    assert run([ptxas, "-lineinfo", "--gpu-name=sm_90", "kernel.ptx", "-o", "kernel.cubin"], cwd=folder).code == 0
    return (folder / "kernel.cubin").read_bytes()


def code_of(cubin):
    (table,), (count,) = struct.unpack_from("<Q", cubin, 40), struct.unpack_from("<H", cubin, 60)
    sections = [struct.unpack_from("<IIQQQQ", cubin, table + 64 * at) for at in range(count)]
    ((start, size),) = [(start, size) for _, _, flags, _, start, size in sections if flags & 4]
    return start, size


def elf(sections):
    """Each section is a type, its rows, its link and its info. Their count is stored as in a very large dump."""
    body, headers = b"", struct.pack("<IIQQQQIIQQ", 0, 0, 0, 0, 0, len(sections) + 1, 0, 0, 0, 0)
    for kind, rows, link, info in sections:
        data = b"".join(rows)
        headers += struct.pack(
            "<IIQQQQIIQQ", 0, USER + kind, 0, 0, 64 + len(body), len(data), link, info, 0, len(rows[0])
        )
        body += data
    return (
        struct.pack("<16sHHIQQQI6H", b"\x7fELF\2\1\1", 4, 190, 1, 0, 0, 64 + len(body), 0, 64, 0, 0, 64, 0, 0)
        + body
        + headers
    )


def core_dump(cubin, access, addresses=(), overwrites=None, exception=14):
    """One warp of block 3, with a thread for each address. A load `overwrites` half 0 or 1 of its own address."""
    start, size = code_of(cubin)
    pc = next(
        at for at in range(0, size, 16) if struct.unpack_from("<H", cubin, start + at)[0] & 0xFFF == OPCODES[access]
    )
    register, cubin = cubin[start + pc + 3], bytearray(cubin)
    if access == "read":
        cubin[start + pc + 2] = 30 if overwrites is None else register + overwrites
    sections = [(7, [bytes(cubin)], 0, 0), (11, [struct.pack("<QIIQ", 0, exception, 1, pc)], 0, 0)]
    if addresses:
        threads = [struct.pack("<QQ5I", pc + 16, 0, lane, 32 + lane, 0, 0, 0) for lane in range(len(addresses))]
        sections += [
            (13, [struct.pack("<Q4I", 1, 3, 0, 0, 0)], 2, 0),
            (14, [struct.pack("<Q6I", pc, 0, 0, 0, 0, 1, 0)], 3, 0),
        ]
        sections += [(15, threads, 4, 0)]
    for lane, address in enumerate(addresses):
        left = address if overwrites is None else address & 0xFFFFFFFF << 32 * (1 - overwrites)
        sections.append((5, [bytes(4 * register) + struct.pack("<Q", left)], 5, lane))
    return elf(sections)
