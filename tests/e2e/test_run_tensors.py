"""--guard and --fence within a framework's cache, over the simulator."""

import sys

import pytest
from support.binaries import build
from support.outcome import BUILD
from support.tracing import PROGRAMS

MODES = pytest.mark.parametrize("mode", ["--guard", "--fence"])


def tensors(*words):
    return [sys.executable, PROGRAMS / "tensors.py", BUILD / "sim", *words]


@pytest.mark.parametrize("mode", ["--guard", "--fence", "--fence=before"])
def test_the_allocator_works_as_before(simulated, mode):
    outcome = simulated(tensors("steps"), mode).quiet()
    assert outcome.out == simulated.plain(tensors("steps")).out == "{7} 1\n"
    assert outcome.report["run"]["guard"] == {"guarded": 111, "unguarded": {}, "caches_off": ["JAX", "TensorFlow"]}
    assert "PyTorch's statistics count 512 bytes more" in outcome.err


@pytest.mark.parametrize("position", [0, 1], ids=["first in its segment", "between others"])
def test_a_write_past_the_end(simulated, position):
    outcome = simulated(tensors("overrun", position, 0, 516), "--guard")
    outcome.only("buffer-overrun", saying=["kernel fill", "wrote 4 bytes past the end of an allocation of 512 bytes"])
    assert "in overrun" in outcome.evidence("allocated")[0]


@MODES
@pytest.mark.parametrize("position", [0, 1], ids=["first in its segment", "between others"])
def test_a_write_before_the_start(simulated, position, mode):
    outcome = simulated(tensors("overrun", position, -4, 8), mode)
    outcome.only("buffer-overrun", saying="4 bytes before the start of an allocation of 512 bytes")


def test_a_driver_that_does_not_tell_a_kernels_parameters(simulated):
    simulated.node.fault("cuFuncGetParamInfo", 801)
    simulated.node.describe_driver()
    simulated(tensors("overrun", 1, 0, 516), "--guard").only("buffer-overrun", saying="kernel fill")


@MODES
def test_in_a_graph(simulated, mode):
    outcome = simulated(tensors("overrun_in_graph"), mode)
    outcome.only("buffer-overrun", saying=["kernel fill", "4 bytes past the end of an allocation of 100", "3 times"])
    assert "in overrun_in_graph" in outcome.evidence("captured")[0]


@MODES
def test_a_copy_that_leaves_its_tensor(simulated, mode):
    simulated(tensors("long_copy"), mode).only("buffer-overrun", saying="cuMemcpyHtoD wrote 4 bytes past the end")


@pytest.mark.parametrize(
    ("symbol", "is_checked"),
    [
        ("_ZN2at6native18elementwise_kernelEPcjjj", False),
        ("_ZN14at_cuda_detail3cub6detail4scan16DeviceScanKernelEPcjjj", False),
        ("_ZN4mine18elementwise_kernelEPcjjj", True),
        ("_ZN3cub6detail4scan16DeviceScanKernelEPcjjj", True),
        ("_ZN14at_cuda_detail3cub27DeviceSegmentedReduceKernelEPcjjj", True),
    ],
)
def test_only_pytorchs_routine_kernels_go_unchecked(simulated, symbol, is_checked):
    assert simulated(tensors("overrun_by", symbol), "--guard").problems == ["buffer-overrun"] * is_checked


def test_a_fence_at_an_address_that_was_looked_up_before(simulated):
    outcome = simulated(tensors("foreseen"), "--fence")
    if outcome.out == "False\n":
        pytest.skip("the kernel placed the mapping elsewhere")
    outcome.only("buffer-overrun", saying="4 bytes before the start of an allocation of 512 bytes")


def test_keep_pools_leaves_the_allocator_alone(simulated):
    assert (
        "but not the tensors within PyTorch's"
        in simulated(tensors("overrun", 1, 0, 516), "--guard", "--keep-pools").quiet().err
    )


def test_use_after_free(simulated):
    outcome = simulated(tensors("freed"), "--fence")
    outcome.only("use-after-free", saying="an allocation of 512 bytes")
    assert "in freed" in outcome.evidence("freed")[0]


def test_shadows_are_freed_when_memory_is_short(simulated):
    outcome = simulated(tensors("short_of_memory"), "--fence").quiet()
    assert (outcome.out, outcome.report["run"]["fence"]["uncounted"]) == ("b'\\x07' 1\n", 1)


@pytest.mark.parametrize(
    ("access", "vendors", "own", "results"),
    [("read", 600, 512, "0 0"), ("read", 600, 513, "0 700"), ("write", 600, 512, "700 700")],
    ids=["it may read past the end", "the program may not", "it may not write there"],
)
def test_a_vendors_kernel(simulated, tmp_path, access, vendors, own, results):
    source = (
        "void launch(long kernel, long given) { cuLaunchKernel(kernel, 1L, 1L, 1L, 1L, 1L, 1L, 0L, 0L, given, 0L); }"
    )
    library = build(tmp_path / "libcublas.so.13", source, "-std=gnu89", needs=[BUILD / "sim" / "cuda.so"])
    outcome = simulated(tensors("beside_a_vendor", library, access, vendors, own), "--fence")
    assert (outcome.out.split(), bool(outcome.problems)) == (results.split(), "700" in results)
