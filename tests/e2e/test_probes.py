"""Probes that crash, hang or must not run, and what they may leave behind."""

import os
import resource
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.holders import children
from support.node import EXCLUSIVE, SYSTEM_LIBS, Gpu
from support.outcome import run

ASSERTION = "Assertion failure, file index :cufio-udev  line :134"


def with_cufile(node):
    node.library("/usr/local/cuda/lib64/libcufile.so.0", "cufile")
    return node


def test_libcufile_aborts(node):
    with_cufile(node.healthy()).fault("cuFileDriverOpen", "abort")
    node.driver["last_words"] = ASSERTION
    node.check().only(
        "gds-abort",
        "warning",
        saying=["CUDA itself works", "cuCIM", "KvikIO", "SIGABRT in cuFileDriverOpen", ASSERTION],
    )


def test_libcufile_that_returns_an_error_is_no_fault(node):
    with_cufile(node.healthy()).fault("cuFileDriverOpen", 5001)
    node.check().quiet()
    assert node.path("/sim/state/cufile-opened").exists()


def test_nothing_is_left_behind(node):
    with_cufile(node.healthy()).fault("cuFileDriverOpen", "abort")
    hard_limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    run(
        [*node.sandbox(), "/opt/bin/cuwhy"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (hard_limit, hard_limit)),
    )
    assert node.path("/sim/state/cufile-opened").exists()
    assert not node.path("/sim/state/jit-cache").exists()
    assert [entry for name in ["/work", "/tmp", "/home/alice"] for entry in node.path(name).iterdir()] == []


@pytest.mark.parametrize(
    ("action", "words"), [("segv", "SIGSEGV in cuInit"), ("abort", "SIGABRT in cuInit"), ("exit", "status 7 in cuInit")]
)
def test_the_driver_ends_the_probe(node, action, words):
    node.healthy().fault("cuInit", action)
    node.driver["last_words"] = "out of luck"
    node.check().only("crash-in-cuda-call", saying=[words, "it printed: out of luck"])


def test_a_hang_is_a_finding_and_the_other_checks_still_report(node):
    node.healthy().fault("cuInit", "hang")
    node.install_copies("/opt/gpu")
    outcome = node.check("--timeout", "2", LD_LIBRARY_PATH="/opt/gpu")
    assert outcome.problems == ["driver-duplicate-copies", "driver-unresponsive"]
    assert "in cuInit" in outcome.report["findings"][1]["summary"]


def test_a_hang_in_nvml_stops_contexts_but_not_the_rest(node):
    node.healthy().fault("nvmlInit", "hang")
    outcome = node.check("--timeout", "2")
    outcome.only("driver-unresponsive", saying="in nvmlInit")
    assert "NVML did not answer" in outcome.unchecked["a kernel on CUDA device 0"]
    assert node.contexts_made() == []


def test_one_hung_gpu_does_not_hide_the_others(node):
    node.healthy(Gpu(0), Gpu(1), Gpu(2)).fault("cuCtxSynchronize.0", "hang")
    assert node.check("--timeout", "2").only("driver-unresponsive")["subject"] == {"gpu": node.gpus[0].uuid}
    assert node.cuwhy("--timeout", "2").out.count("kernel ran") == 2


def test_too_little_time_is_not_a_hang(node):
    node.healthy().fault("cuInit", "hang")
    outcome = node.check("--timeout", "0.3")
    assert (outcome.code, outcome.problems, outcome.report["verdict"]) == (3, [], "unknown")


def test_a_process_that_survives_the_kill_holds_up_neither_cuwhy_nor_its_pipes(node):
    node.healthy().fault("cuInit", "survive")
    node.check("--timeout", "2").only("driver-unresponsive")
    survivor = int(node.path("/sim/state/survivor").read_text())
    assert "sleeping" in Path(f"/proc/{survivor}/status").read_text()
    os.kill(survivor, signal.SIGKILL)


def test_killing_cuwhy_ends_its_probes(node):
    node.healthy().fault("cuCtxSynchronize", "hang")
    with subprocess.Popen([*node.sandbox(), "/opt/bin/cuwhy"]) as sandbox:
        while not node.contexts_made():
            assert sandbox.poll() is None
            time.sleep(0.01)
        (main,) = children(sandbox.pid)
        (probe,) = (os.pidfd_open(pid) for pid in children(main))
        os.kill(main, signal.SIGINT)
    assert select.select([probe], [], [], 20)[0] == [probe]


def test_wrong_results(node):
    node.healthy(Gpu(0), Gpu(1)).fault("flip_a_bit.1", 1)
    assert node.check().only("gpu-wrong-results", saying="1 value")["subject"] == {"gpu": node.gpus[1].uuid}


def test_an_error_that_nothing_explains(node):
    node.healthy().fault("cuCtxSynchronize", 719)
    node.check().only("cuda-error-unexplained", saying="cuCtxSynchronize returned 719 (CUDA_ERROR_LAUNCH_FAILED)")


def test_passive_starts_no_cuda(node):
    with_cufile(node.healthy()).fault("cuInit", "abort")
    node.check("--passive").quiet()
    assert not node.path("/sim/state/cufile-opened").exists()


def test_no_context_on_an_exclusive_gpu_that_was_not_given(node):
    outcome = with_cufile(node.healthy(Gpu(0), Gpu(1, compute_mode=EXCLUSIVE))).check()
    assert (outcome.code, outcome.problems, node.contexts_made()) == (3, [], [0])
    assert "exclusive mode" in outcome.unchecked["a kernel on CUDA device 1"]
    assert "GPUDirect Storage" in outcome.unchecked
    assert not node.path("/sim/state/cufile-opened").exists()


def test_an_exclusive_gpu_that_slurm_gave_is_tried(node):
    node.healthy(Gpu(0, compute_mode=EXCLUSIVE), Gpu(1, compute_mode=EXCLUSIVE)).in_slurm_job("1")
    with_cufile(node).check().quiet()
    assert node.contexts_made() == [1]
    assert node.path("/sim/state/cufile-opened").exists()


def test_overriding_slurms_list_does_not_make_a_gpu_ones_own(node):
    node.healthy(Gpu(0, compute_mode=EXCLUSIVE), Gpu(1, compute_mode=EXCLUSIVE)).in_slurm_job("1")
    assert "a kernel on CUDA device 0" in node.check(CUDA_VISIBLE_DEVICES="0").unchecked
    assert node.contexts_made() == []


def test_no_context_on_a_nearly_full_gpu(node):
    outcome = node.healthy(Gpu(0, reserved_mib=80500)).check()
    assert (outcome.code, node.contexts_made()) == (3, [])
    assert "nearly full" in outcome.unchecked["a kernel on CUDA device 0"]


@pytest.mark.usefixtures("as_root")
class TestAsRoot:
    @staticmethod
    def context_owner(node, **env):
        node.cuwhy("--json", real_root=True, **env).quiet()
        (record,) = node.path("/sim/state").glob("context-*")
        return record.stat().st_uid

    def test_roots_own_libraries_are_loaded_as_root(self, node):
        assert self.context_owner(node.healthy()) == 0

    @pytest.mark.parametrize(
        "weaken",
        [
            lambda node: os.chown(node.path(f"{SYSTEM_LIBS}/libcuda.so.1"), 1000, 1000),
            lambda node: node.path(f"{SYSTEM_LIBS}/libcuda.so.1").chmod(0o777),
            lambda node: os.chown(node.path("/usr"), 1000, 1000),
            lambda node: node.folder("/opt/lib").chmod(0o1777),
            lambda node: node.write("/opt/lib/libnvidia-nvvm.so.4", mode=0o666),
            lambda node: node.folder("/opt").chmod(0o1777),
        ],
        ids=["owner", "mode", "ancestor", "path folder", "dependency", "missing path folder"],
    )
    def test_what_another_user_could_alter_is_loaded_as_nobody(self, node, weaken):
        weaken(node.healthy())
        assert self.context_owner(node, LD_LIBRARY_PATH="/opt/lib") == 65534

    def test_failing_without_root_is_not_the_machines_fault(self, node):
        node.healthy().path("/dev/nvidiactl").chmod(0o600)
        node.folder("/opt/lib").chmod(0o777)
        outcome = node.cuwhy("--json", real_root=True, LD_LIBRARY_PATH="/opt/lib")
        assert (outcome.code, outcome.problems) == (3, [])
        assert "gave up root" in outcome.unchecked["CUDA"]


def test_libcufile_from_a_wheel_is_probed(node):
    node.healthy().library("/venv/lib/python3.12/site-packages/nvidia/cufile/lib/libcufile.so.0", "cufile")
    node.fault("cuFileDriverOpen", "abort")
    node.check(VIRTUAL_ENV="/venv").only("gds-abort", "warning")


def test_passive_does_not_call_a_failing_nvml_healthy(node):
    node.healthy().fault("nvmlInit", 999)
    outcome = node.check("--passive")
    assert (outcome.code, outcome.unchecked) == (
        3,
        {"GPU memory and modes": "nvmlInit returned 999 (NVML_ERROR_UNKNOWN)"},
    )
