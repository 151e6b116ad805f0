"""--guard and --fence on kernels that stray from their memory, with a real driver's core dumps."""

import importlib.util
import shutil
import subprocess
import sys

import pytest
from support.ranks import guilty_line
from support.tracing import PROGRAMS, Tracer

GRAPH = pytest.mark.parametrize("way", [[], ["graph"]], ids=["launched", "in a graph"])


@pytest.fixture
def traced(tmp_path):
    return Tracer(tmp_path, {})


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    path = tmp_path_factory.mktemp("strays") / "strays"
    subprocess.run(["nvcc", "-arch=native", "-g", "-lineinfo", "-o", path, PROGRAMS / "strays.cu"], check=True)
    return path


def place(file, mark):
    return f"{file}:{guilty_line(mark, PROGRAMS / file)}"


@GRAPH
@pytest.mark.parametrize(
    ("name", "mode", "kernel", "cause", "words"),
    [
        ("past", "--fence", "shift", "buffer-overrun", ") read "),
        ("large", "--fence", "shift", "buffer-overrun", ") read "),
        ("before", "--fence=before", "shift", "buffer-overrun", ") read "),
        ("write", "--fence", "scatter", "buffer-overrun", ") wrote "),
        ("distant", "--fence", "scatter", "buffer-overrun", ") wrote "),
        ("freed", "--fence", "shift", "use-after-free", place("strays.cu", "free")),
    ],
)
def test_cuda_cpp(traced, program, name, mode, kernel, cause, words, way):
    outcome = traced([program, name, *way], mode)
    lines = [place("strays.cu", mark) for mark in [name, "allocation", f"{kernel}-launch"]]
    outcome.only(cause, saying=[f"kernel {kernel}(", words, *lines])
    assert outcome.out == "700\n"


def in_framework(traced, name, way, mode, cause, words):
    for package in {"triton", name.split("_")[0]} - {"extension"}:
        if not importlib.util.find_spec(package):
            pytest.skip(f"needs {package}")
    outcome = traced([sys.executable, PROGRAMS / "strays.py", name, *way], mode)
    outcome.only(cause, saying=[words, place("strays.py", f"{name}-tensor")])
    assert place("strays.py", f"{name}-launch") in outcome.evidence("captured" if way else "launched")[0], outcome
    return outcome


@GRAPH
@pytest.mark.parametrize("name", ["triton_read", "extension_read", "cupy_read"])
def test_a_read_past_a_tensor(traced, name, way):
    outcome = in_framework(traced, name, way, "--fence", "buffer-overrun", " read ")
    assert (place("strays.py", name) if name == "triton_read" else ".cu:") in outcome.evidence("in kernel")[0]
    assert (outcome.code, "Traceback" in outcome.err) == (1, True)


@GRAPH
@pytest.mark.parametrize(("name", "words"), [("triton_write", "96 bytes past"), ("cupy_write", "4 bytes past")])
def test_a_write_past_a_tensor(traced, name, words, way):
    in_framework(traced, name, way, "--guard", "buffer-overrun", words)


def test_a_freed_tensor(traced):
    in_framework(traced, "triton_freed", [], "--fence", "use-after-free", place("strays.py", "triton_freed"))
