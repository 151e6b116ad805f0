"""The injected library as a file: what it exports, and its table of calls against NVIDIA's header."""

import re
import shutil
from pathlib import Path

import pytest
from support.outcome import PROJECT, run
from support.tracing import embedded_tracer, scenario

ROWS = re.findall(
    r'^(?:STREAM_)?CALL\((\w+), (\w*), (?:(_pt\w+), )?\d+, \w+, "(.*)"\)',
    (PROJECT / "src" / "tracer" / "calls.def").read_text(),
    re.M,
)
TYPES = {
    "C": "CUcontext",
    "M": "CUmodule|CUlibrary",
    "K": "CUfunction|CUkernel",
    "S": "CUstream",
    "E": "CUevent",
    "G": "CUgraphExec",
    "D": "CUdeviceptr",
    "R": "CUdeviceptr",
}
TYPES |= {role.lower(): rf"(?:{kind})\*" for role, kind in TYPES.items()}
TYPES |= {"n": "size_t", "2": "size_t", "4": "size_t", "t": r"constchar\*", "i": "int|CUdevice", "-": ".*"}


def test_it_exports_only_what_it_must(tmp_path):
    tracer = embedded_tracer(tmp_path)
    exported = {line.split()[-1] for line in run(["nm", "-D", "--defined-only", tracer]).out.splitlines()}
    traced = {name + suffix + ending for name, suffix, twin, _ in ROWS for ending in ("", twin)}
    family = (
        "__asan_default_options execl execle execlp fexecve "
        + "execv execve execvp execvpe posix_spawn posix_spawnp wait wait3 wait4 waitid waitpid"
    )
    family += (
        " write writev fwrite fwrite_unlocked fputs fputs_unlocked fputc putc putchar puts printf fprintf vfprintf"
    )
    family += " __printf_chk __fprintf_chk __vfprintf_chk"
    pytorchs = {name for name in exported if name.startswith(("_ZN3c10", "_ZN5torch"))}
    assert len(pytorchs) == 5
    nccls = set(re.findall(r"^NCCL_CALL\((\w+)", (PROJECT / "src" / "tracer" / "nccl.def").read_text(), re.M))
    assert exported == traced | pytorchs | nccls | {"dlopen", "dlsym", *family.split()}
    assert "stdc++" not in run(["readelf", "-d", tracer]).out


def test_each_role_fits_its_parameter():
    headers = [
        *PROJECT.glob("build/tools/lib/*/site-packages/nvidia/*/include/cuda.h"),
        Path("/usr/local/cuda/include/cuda.h"),
    ]
    header = next((path.read_text(errors="replace") for path in headers if path.exists()), None)
    if header is None:
        pytest.skip("needs cuda.h: run `make tools`")
    renamed = dict(re.findall(r"#define (cu\w+) +(?:__CUDA_API_PT\w+\()?(cu\w+)", header))
    declared = {}
    for name, parameters in re.findall(r"CUresult CUDAAPI (\w+)\((.*?)\);", header, re.S):
        # The first declaration is the one that the header's macro renames.
        current = renamed.get(name, name)
        types = [re.sub(r"\w+$|\s", "", part.strip()) for part in parameters.split(",")]
        declared.setdefault(name if current in declared else current, types)
    checked = [(name + suffix, roles) for name, suffix, _, roles in ROWS if name + suffix in declared]
    assert len(checked) > 0.9 * len(ROWS)
    for symbol, roles in checked:
        for role, kind in zip(roles, declared[symbol], strict=False):
            assert re.fullmatch(TYPES[role], kind), (symbol, role, kind)
        assert len(roles) <= len(declared[symbol]) <= 14, symbol


@pytest.mark.parametrize("minor", range(8, 16))
def test_python_frames(simulated, minor):
    python = shutil.which(f"python3.{minor}")
    if not python or run([python, "-c", ""]).code != 0:
        pytest.skip(f"python3.{minor} is not on the PATH")
    script = simulated.folder / "prüfung_試.py"
    script.write_text(
        "import driver as d\ndef größe():\n"
        "    d.start()\n    d.launch(d.kernels()[0], threads=0)\n(lambda: größe())()\n"
    )
    outcome = simulated([python, script], PYTHONPATH=str(scenario()[1].parent))
    assert outcome.evidence("failed")[0].endswith(
        "in launch, from prüfung_試.py:4 in größe, from prüfung_試.py:5 in <lambda>, from prüfung_試.py:5 in <module>"
    )
