"""The Python package's functions, and its extension in a real Jupyter kernel."""

import os
import re
import sys

import pytest
from support.binaries import Environment
from support.outcome import ALLOW_PRELOADS, CUWHY, PROJECT, cuwhy, run
from support.plugin import PACKAGE
from support.schemas import validated

OUT_OF_MEMORY = "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 79.19 GiB of which \
1.06 GiB is free. Including non-PyTorch memory, this process has 78.1 GiB memory in use. Of the allocated memory 77.00 \
GiB is allocated by PyTorch, and 2.00 MiB is reserved by PyTorch but unallocated."
VARIABLES = {**os.environ, **ALLOW_PRELOADS, **PACKAGE, "PYTHONDONTWRITEBYTECODE": "1"}


def python(*arguments, **env):
    return run([sys.executable, *arguments], env={**VARIABLES, **env})


def test_explain_takes_an_exception_text_or_bytes():
    code = """if True:
        import cuwhy, json
        try: raise RuntimeError("CUDA error: an illegal memory access was encountered")
        except RuntimeError as error: print(json.dumps(cuwhy.explain(error)))
        print(json.dumps(cuwhy.explain("\\udcff CUDA error: device-side assert triggered")))
        print(json.dumps(cuwhy.explain(b"all is well")))
        print(json.dumps(cuwhy.explain(KeyError("cuda"))))"""
    found = [[one["id"] for one in validated(line)["findings"]] for line in python("-c", code).out.splitlines()]
    assert found == [["illegal-memory-access"], ["device-assert"], [], []]


def test_check_returns_what_the_program_finds(tmp_path):
    Environment(tmp_path / "venv").torch().install("cupy-cuda13x", "14.0.0")
    code = "import cuwhy, json, sys; print(json.dumps(cuwhy.check({}arch='sm_90', driver='570.86.15')))"
    named = python("-c", code.format(f"{str(tmp_path / 'venv')!r}, "))
    assert named.problems[0] == "driver-too-old", named


@pytest.mark.parametrize(
    ("call", "env", "said"),
    [
        ("check('/no/such/place')", {}, "Error: cuwhy: /no/such/place"),
        ("explain(7)", {}, "TypeError: explain takes text or an exception, not int"),
        ("check()", {"CUWHY_PROGRAM": "", "PATH": "/nowhere"}, "neither beside this package nor on PATH"),
    ],
)
def test_wrong_use(call, env, said):
    assert said in python("-c", f"import cuwhy; cuwhy.{call}", **env).err


def test_as_a_module_it_is_the_program():
    assert python("-m", "cuwhy", "--version").out == cuwhy("--version").out
    command = ["run", "--", "sh", "-c", "grep SigIgn /proc/$$/status; exit 7"]
    as_module = python("-m", "cuwhy", *command, CUWHY_PROGRAM="", PATH=f"{CUWHY.parent}:{os.defpath}")
    assert (as_module.code, as_module.out) == (7, cuwhy(*command).out)


def test_the_causes_that_it_names_exist():
    known = [cause["id"] for cause in cuwhy("causes", "--json").report["causes"]]
    code = "from cuwhy._notebook import *; print(*STICKY, *OUT_OF_MEMORY, *NOT_GPU); print(*SET_AT_START)"
    names, starts = map(str.split, python("-c", code).out.splitlines())
    assert set(names) <= set(known)
    assert [start for start in starts if not any(name.startswith(start) for name in known)] == []


def test_the_conda_recipe_has_the_programs_version():
    assert f"version: {cuwhy('--version').out.split()[1]}\n" in (PROJECT / "packaging/conda/recipe.yaml").read_text()


@pytest.fixture
def cell(tmp_path):
    """Runs one in a real kernel, and gives its outputs in order."""
    manager_module = pytest.importorskip("jupyter_client.manager")
    manager = manager_module.KernelManager(transport="ipc", ip=str(tmp_path / "k"))
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel(env={**VARIABLES, "IPYTHONDIR": str(tmp_path)})
    client = manager.client()
    client.start_channels()

    def execute(code):
        outputs = []

        def keep(message):
            if message["msg_type"] in ("stream", "error"):
                outputs.append(message["content"].get("text", "<traceback>\n"))

        client.execute_interactive(code, output_hook=keep, stop_on_error=False, timeout=60)
        return "".join(outputs)

    try:
        client.wait_for_ready(timeout=120)
        yield execute
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_workers_fault_leaves_the_notebooks_own_kernel_usable(cell):
    cell("%load_ext cuwhy")
    said = cell("""
import concurrent.futures, multiprocessing
def work(): raise RuntimeError('CUDA error: device-side assert triggered')
with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context('fork')) as pool: pool.submit(work).result()
""")
    assert ("error[device-assert]" in said, "Only a restart" in said) == (True, False), said


def test_a_notebook(cell):
    assert cell("%load_ext cuwhy") == ""
    assert (
        cell("{'CUDA out of memory': 1}['cuda']") == cell("1 +") == cell("raise KeyboardInterrupt") == "<traceback>\n"
    )

    cell("""
import types, weakref
alive = weakref.WeakSet()
class Array:
    def __init__(self, mib): self.mib = mib; alive.add(self)
    @property
    def __cuda_array_interface__(self): return {"data": (id(self), False), "shape": (self.mib, 2**18), "typestr": "<f4"}
model = types.SimpleNamespace(layers=[Array(2048), Array(1024)])
first_layer, on_the_host = model.layers[0], list(range(1000))""")
    cell("Array(512)")
    said = cell(f"def step():\n    batch = Array(64)\n    raise RuntimeError({OUT_OF_MEMORY!r})\nstep()")
    assert said.startswith("<traceback>\ncuwhy: error[oom-own-process]"), said
    assert re.findall(r"(?m)^ +([\d.]+ .iB)  (\S+)", said) == [
        ("3.0 GiB", "model"),
        ("2.0 GiB", "first_layer"),
        ("512 MiB", "Out[6]"),
        ("64 MiB", "this"),
    ], said
    assert "all of it is also held by model" in said
    assert "restart" not in said
    assert cell(said.partition("in a new cell:\n")[2] + "  print(len(alive))") == "0\n"

    fault = "raise RuntimeError('CUDA error: device-side assert triggered')"
    assert re.match(
        r"(?s)<traceback>\ncuwhy: error\[device-assert\].*%env CUDA_LAUNCH_BLOCKING=1\n.*Only a restart", cell(fault)
    )
    assert "unusable since cell [9]" in cell(fault)
    assert "unusable since cell [9]" in cell("raise RuntimeError('CUDA error: CUBLAS_STATUS_EXECUTION_FAILED')")
    assert cell("raise RuntimeError('DataLoader worker (pid 12) is killed by signal: Killed.')") == "<traceback>\n"
    assert cell("%unload_ext cuwhy") == ""
    assert cell(fault) == "<traceback>\n"


def test_a_childs_output_in_an_error_is_not_the_notebooks_own_fault(cell):
    cell("%load_ext cuwhy")
    said = cell(r"""
import subprocess, sys
fault = "raise RuntimeError('CUDA error: device-side assert triggered')"
child = subprocess.run([sys.executable, "-c", fault], capture_output=True, text=True)
raise RuntimeError("it failed:\n" + child.stderr)
""")
    assert ("error[device-assert]" in said, "Only a restart" in said) == (True, False), said


def test_the_driver_says_whether_a_restart_is_needed(cell, simulated):
    cell(f"import os; os.environ.update({simulated.env!r})")
    cell(f"import ctypes; ctypes.CDLL({simulated.env['LD_LIBRARY_PATH'] + '/libcuda.so.1'!r})")
    assert cell("%load_ext cuwhy\nimport driver as cuda; cuda.start(); kernels = cuda.kernels()") == ""
    fault = "raise RuntimeError('CUDA error: device-side assert triggered')"
    assert "Only a restart" not in cell(fault)
    assert "Only a restart" in cell(f"cuda.launch(kernels[3]); cuda.wait(); {fault}")
    assert "unusable since cell [5]" in cell(fault)
    said = cell(f"cuda.reset(); cuda.start(); {fault}")
    assert ("error[device-assert]" in said, "Only a restart" in said) == (True, False), said


def test_memory_held_within_an_exception_group(cell):
    cell("""%load_ext cuwhy
class Array:
    def __init__(self): self.__cuda_array_interface__ = {"data": (id(self), False), "shape": (2**20,), "typestr": "<f4"}
kept = Array()""")
    said = cell(f"""import asyncio
async def step():
    batch = Array(), Array()
    raise RuntimeError({OUT_OF_MEMORY!r})
async with asyncio.TaskGroup() as group: group.create_task(step())""")
    assert re.findall(r"(?m)^ +(\d+) MiB  (\S+)", said) == [("8", "this"), ("4", "kept")], said


def test_the_members_of_an_exception_group():
    code = """if True:
        import cuwhy, json
        fault = RuntimeError("CUDA error: device-side assert triggered")
        print(json.dumps(cuwhy.explain(ExceptionGroup("many", [*map(ValueError, range(20)), fault]))))"""
    assert python("-c", code).problems == ["device-assert"]
