"""`cuwhy test` over the simulator: wrong results, hangs, GPUs in use, and the command itself."""

import os
import pty
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.burns import SABOTEUR, burn, install_nccl, small_gpus, speeds, under_load
from support.holders import alive, children, wait_until
from support.node import EXCLUSIVE
from support.terminal import read_until


def test_eight_sound_gpus_pass(node):
    install_nccl(small_gpus(node, 8))
    outcome = burn(node, NCCL_SOCKET_IFNAME="eth0").quiet()
    test = outcome.report["test"]
    assert [(gpu["complete"], gpu["wrong_words"], gpu["wrong_sms"]) for gpu in test["gpus"]] == [(True, 0, [])] * 8
    assert {(pair["from"], pair["to"]) for pair in test["pairs"]} == {
        (a, b) for a in range(8) for b in range(8) if a != b
    }
    assert (test["host"], test["all_reduce"]["wrong_words"]) == ("gpu017", 0)
    reads = speeds(outcome, 7)["memory_read"]
    assert (reads["per_second"], reads["ceiling"]) == (pytest.approx(3150e9), pytest.approx(3352e9, rel=0.001))
    assert all("memory of" in what for what in outcome.unchecked)


def test_it_takes_nearly_all_of_the_memory(node):
    small_gpus(node).gpus[0].total_mib = 200
    outcome = burn(node).quiet()
    assert outcome.report["test"]["gpus"][0]["memory_tested_bytes"] >= 182 << 20
    assert outcome.unchecked == {}


def test_it_lasts_as_long_as_it_is_told(node):
    test = burn(small_gpus(node), seconds=3).quiet().report["test"]
    assert test["seconds"] > 1.5
    assert test["gpus"][0]["passes"] > 3


def test_a_flipped_bit(node):
    small_gpus(node).write("/sim/saboteur.so", SABOTEUR.read_bytes(), 0o755)
    under_load(node, corrected=3)
    outcome = burn(node, LD_PRELOAD="/sim/saboteur.so", SABOTAGE_BYTE="5000003")
    saying = ["does not keep what is written", "1 wrong word;", "1 bit off", "3 corrected ECC errors during the test"]
    assert outcome.only("gpu-wrong-results", saying=saying)["action"] == "reset"
    assert "the links of GPU 0" in outcome.unchecked


@pytest.mark.parametrize(("work", "name"), [("integer", "integer"), ("fp32", "FP32"), ("tensor", "tensor")])
def test_a_bad_sm_is_named(node, work, name):
    under_load(small_gpus(node, 3), 1, **{f"bad_sm__{work}": 11})
    outcome = burn(node)
    finding = outcome.only("gpu-wrong-results", saying=["GPU 1 computes wrongly on SM 11,", f"{name} arithmetic"])
    assert finding["subject"] == {"gpu": node.gpus[1].uuid}
    assert [gpu["wrong_sms"] for gpu in outcome.report["test"]["gpus"]] == [[], [11], []]
    assert {pair["from"] for pair in outcome.report["test"]["pairs"]} == {0, 2}


@pytest.mark.parametrize(
    ("call", "action", "cause", "words"),
    [
        ("cuwhy_fp32", "hang", "driver-unresponsive", "while testing FP32 arithmetic"),
        ("cuwhy_verify", 214, "ecc-uncorrectable", "during the test"),
        ("cuwhy_tensor", 719, "cuda-error-unexplained", "719"),
        ("cuMemHostAlloc", "hang", "driver-unresponsive", "while copying to and from the host"),
    ],
)
def test_one_gpu_breaks_off_and_the_other_is_still_judged(node, call, action, cause, words):
    small_gpus(node, 2).fault(f"{call}.1", action)
    outcome = burn(node, "--timeout", "4")
    assert outcome.only(cause, saying=words)["subject"] == {"gpu": node.gpus[1].uuid}
    assert len(speeds(outcome, 0)) == 7
    assert ("cuwhy test --timeout 120" in outcome.out) == (action == "hang")


def test_a_crash_of_the_driver(node):
    small_gpus(node).fault("cuwhy_integer", "segv")
    burn(node).only("crash-in-cuda-call", saying="SIGSEGV")


def test_where_cuda_is_broken_it_says_why(node):
    burn(small_gpus(node), "--gpu", "0", LD_LIBRARY_PATH=node.install_stubs()).only("driver-stub-loaded")


def test_without_a_gpu(node):
    burn(node, "--gpu", "0").only("no-gpu")


@pytest.mark.parametrize(("capability", "has_tensor_cores"), [(61, False), (80, True), (120, True)])
def test_other_generations(node, capability, has_tensor_cores):
    small_gpus(node).driver["capability"] = capability
    assert ("tensor" in speeds(burn(node).quiet())) == has_tensor_cores


def test_only_the_gpus_that_are_named_or_visible(node):
    small_gpus(node, 4)
    outcome = burn(node, "--gpu", f"3,{node.gpus[1].uuid}", "--gpu", "0", CUDA_VISIBLE_DEVICES="3,2,1")
    assert (outcome.code, outcome.problems) == (3, []), outcome
    assert set(node.contexts_made()) == {1, 3}
    assert [(gpu["ordinal"], gpu["index"]) for gpu in outcome.report["test"]["gpus"]] == [(0, 3), (2, 1)]
    assert outcome.unchecked["GPU 0"] == "CUDA does not show it here"


@pytest.mark.parametrize(
    "arguments", [["--gpu", "7"], ["--gpu", "0,"], ["--seconds", "0"], ["--seconds", "nan"], ["-o", "/absent/report"]]
)
def test_wrong_usage_touches_no_gpu(node, arguments):
    outcome = small_gpus(node).cuwhy("test", *arguments)
    assert (outcome.code, outcome.out, node.contexts_made()) == (2, "", [])
    assert arguments[0] in outcome.err or arguments[1] in outcome.err


def busy(site, count=1, **settings):
    """GPU 0 has another process."""
    small_gpus(site.node, count, **settings)
    return site.start("context")


def test_a_gpu_in_use_is_left_alone(site):
    busy(site, 2)
    outcome = burn(site.node, real_root=True).quiet()
    assert site.node.contexts_made() == [0, 1, 1]
    assert "--force" in outcome.unchecked["a kernel on CUDA device 0"]
    assert burn(site.node, "--gpu", "0", real_root=True).code == 3


def test_force_spares_most_of_the_memory_and_judges_no_speed(site):
    (neighbour,) = busy(site)
    under_load(site.node, memory=30, fp32=30, host=5)
    outcome = burn(site.node, "--force", real_root=True).quiet()
    assert outcome.unchecked["the speed of GPU 0"] == "other processes are using it"
    (gpu,) = outcome.report["test"]["gpus"]
    assert gpu["memory_tested_bytes"] <= gpu["memory_total_bytes"] / 4
    assert alive(neighbour)


def test_force_on_a_full_gpu_is_no_fault(site):
    busy(site)
    site.node.fault("cuMemAlloc", 2)
    outcome = burn(site.node, "--force", real_root=True)
    assert (outcome.code, outcome.problems) == (3, [])


def test_not_even_force_tries_a_taken_exclusive_gpu(site):
    busy(site, compute_mode=EXCLUSIVE)
    outcome = burn(site.node, "--force", real_root=True)
    assert (outcome.code, outcome.problems, site.node.contexts_made()) == (3, [], [0])


def start_long_test(node, **options):
    command = [
        *node.sandbox(real_root=os.geteuid() == 0, env={"TERM": "xterm"}),
        "/opt/bin/cuwhy",
        "test",
        "--seconds",
        "100",
    ]
    sandbox = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
    wait_until(node.contexts_made)
    return sandbox


def test_it_leaves_the_gpu_to_a_process_that_comes(site):
    with start_long_test(small_gpus(site.node)) as sandbox:
        site.start("context")
        assert "another process began to use it" in sandbox.communicate()[0]
    assert sandbox.returncode == 3


def test_copies_that_a_late_process_slows_are_no_fault(site):
    node = small_gpus(site.node)
    under_load(node, host=5)
    burn(node).only("gpu-underperforms", "warning")
    node.fault("cuMemHostAlloc", "wait")
    with ThreadPoolExecutor() as pool:
        test = pool.submit(burn, node)
        try:
            wait_until(lambda: len(node.contexts_made()) == 4)  # each test makes one to burn, and one to copy
            site.start("context")
        finally:
            node.write("/sim/state/go_on", "")
    assert "another process came" in test.result().quiet().unchecked["the speed of GPU 0"]


def test_a_progress_bar_and_ctrl_c(node):
    ours, theirs = pty.openpty()
    with start_long_test(small_gpus(node, 2), stderr=theirs) as sandbox:
        (cuwhy,) = children(sandbox.pid)
        try:
            read_until(ours, "testing 2 GPUs [#.")
            burners = children(cuwhy)
        finally:
            os.kill(cuwhy, signal.SIGINT)
    os.close(ours)
    os.close(theirs)
    assert (sandbox.returncode, len(burners)) == (128 + signal.SIGINT, 2)
    wait_until(lambda: not any(map(alive, burners)), 10)


def test_every_format(node):
    def report(name):
        return node.cuwhy("test", "--seconds", "0.01", "--format", name)

    small_gpus(node, 2)
    text = report("text")
    assert text.out.startswith("All 2 GPUs computed correctly and at full speed"), text
    assert "reads 3150 GB/s (94%)" in text.out
    assert "2 directions over NVLink" in text.out
    under_load(node, 1, bad_sm__fp32=3)
    markdown = report("markdown").out
    assert ("`gpu-wrong-results`" in markdown, "gpu017" in markdown) == (True, False)
    page = report("html").out
    assert ("computes wrongly on SM 3" in page, "reads 3150 GB/s" in page, "gpu017" in page) == (True, True, False)
    assert f'cuwhy_test_speed{{gpu="{node.gpus[0].uuid}",measure="memory_read"}} 31' in report("prometheus").out
    assert [(outcome.code, "gpu-wrong-results" in outcome.out) for outcome in map(report, ["nagios", "npd"])] == [
        (2, True),
        (1, True),
    ]
