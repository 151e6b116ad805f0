"""`cuwhy run` on a real driver, through the driver API, the runtime and real frameworks."""

import importlib.util
import shutil
import subprocess
import sys

import pytest
from support.program_faults import MODES, FailedCalls, HealthyPrograms, Overruns, StaleHandles
from support.tracing import PROGRAMS, Tracer, scenario


@pytest.fixture
def traced(tmp_path):
    return Tracer(tmp_path, {})


class TestDriverApi(HealthyPrograms, FailedCalls, StaleHandles, Overruns):
    def test_stall(self, traced):
        outcome = traced(scenario("ranks", "rank 5 waits", "rank 5 absent"), "--stall", "2")
        assert outcome.only("rank-stalled", "warning", saying="in cuStreamSynchronize for")["subject"]["rank"] == 1


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    folder = tmp_path_factory.mktemp("runtime")
    builds = {
        "static": ["-arch=native"],
        "shared": ["-arch=native", "-cudart=shared", "--default-stream=per-thread"],
        "foreign": ["-gencode=arch=compute_120,code=sm_120"],
    }
    compilers = [
        subprocess.Popen(["nvcc", *flags, "-o", folder / name, PROGRAMS / "runtime.cu"])
        for name, flags in builds.items()
    ]
    assert [compiler.wait() for compiler in compilers] == [0] * len(builds)
    return folder


class TestRuntime:
    @pytest.mark.parametrize("build", ["static", "shared"])
    @pytest.mark.parametrize(
        ("name", "mode", "cause", "words"),
        [
            ("reset", [], None, ""),
            ("reset", ["--guard"], None, ""),
            ("overrun", ["--guard"], "buffer-overrun", "kernel store(long long*) wrote 4 bytes past"),
            ("illegal", [], "illegal-memory-access", "store(long long*)"),
            ("illegal", ["--guard"], "illegal-memory-access", "kernel store(long long*) used"),
            ("assert", ["--guard"], "device-assert", "kernel insist(int) failed"),
            ("wide", [], "launch-config-invalid", "2048 threads"),
            ("empty", [], "launch-config-invalid", "0 threads"),
            ("fork", [], "fork-after-init", "main ("),
            ("stale", [], "stale-handle", "main ("),
        ],
    )
    def test_program(self, traced, compiled, build, name, mode, cause, words):
        outcome = traced([compiled / build, name], *mode)
        outcome.only(cause, saying=words) if cause else outcome.quiet()

    def test_no_code_for_this_gpu(self, traced, compiled):
        traced([compiled / "foreign", "healthy"]).only("arch-unsupported")

    def test_error_35(self, traced, compiled, folder):
        (folder / "libcuda.so.1").touch()
        outcome = traced(["env", f"LD_LIBRARY_PATH={folder}", compiled / "static", "healthy"])
        assert outcome.out == "error 35\n"
        outcome.first("driver-library-shadowed", saying="an empty libcuda.so.1")

    def test_two_copies_are_caught_in_the_act(self, traced, folder, facts):
        for name in ["libcuda.so.1", "libcuda.so"]:
            shutil.copy(facts["libraries"]["cuda"]["files"][0]["real_path"], folder / name)
        program = "from ctypes import CDLL\nCDLL('libcuda.so.1').cuInit(0)\nCDLL('libcuda.so').cuInit(0)"
        outcome = traced([sys.executable, "-c", program], LD_LIBRARY_PATH=str(folder))
        outcome.only("driver-duplicate-copies", saying=[f"{folder}/libcuda.so, by <string>:3", "304"])


@MODES
def test_opening_libcufile_is_no_fault(traced, facts, mode):
    if not facts["libraries"]["cufile"]["files"]:
        pytest.skip("no libcufile")
    program = "import ctypes; print(ctypes.CDLL('libcufile.so.0').cuFileDriverOpen())"
    assert traced([sys.executable, "-c", program], *mode).quiet().out == "0\n"


def framework(package, *names):
    if not importlib.util.find_spec(package):
        pytest.skip(f"needs {package}")
    return [sys.executable, PROGRAMS / "frameworks.py", *names]


NEED_THEIR_CACHE = ["torch graphs", "torch shared_tensor"]


class TestFrameworks:
    @MODES
    @pytest.mark.parametrize(
        "program",
        [
            "torch training workers nccl",
            "torch streams math_libraries",
            "torch compiled",
            "torch graphs",
            "torch shared_tensor",
            "cupy cupy",
            "jax jax",
        ],
    )
    def test_same_results_and_no_finding(self, traced, program, mode):
        command = framework(*program.split())
        environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        options = [*mode, "--keep-pools"] if mode and program in NEED_THEIR_CACHE else mode
        plain, outcome = traced.plain(command, **environment), traced(command, *options, **environment).quiet()
        assert (plain.code, outcome.out) == (0, plain.out), plain
        assert outcome.report["run"]["launches"] > 0
        if mode:
            guard = outcome.report["run"]["guard"]
            assert guard["guarded"] > guard["unguarded"].get("mapped", 0), guard

    def test_graphs_without_the_cache_point_to_keep_pools(self, traced):
        traced(framework("torch", "graphs"), "--guard").first("stream-capture-violation", saying="--keep-pools")

    def test_sharing_without_the_cache_points_to_keep_pools(self, traced):
        outcome = traced(framework("torch", "shared_tensor"), "--guard")
        assert (outcome.code, outcome.problems) == (1, []), outcome
        assert "add --keep-pools" in outcome.err

    def test_triton_overrun_inside_a_tensor(self, traced):
        outcome = traced(framework("triton", "triton_overrun"), "--guard")
        outcome.only(
            "buffer-overrun", saying="kernel unmasked_store wrote 112 bytes past the end of an allocation of 400"
        )
        assert "in triton_overrun" in outcome.evidence("allocated")[0]

    def test_an_index_out_of_range(self, traced):
        finding = traced(framework("torch", "bad_index"), "--guard").only("device-assert")
        assert any(word in finding["summary"].lower() for word in ["index", "gather"])
