"""Xids in the kernel's log: which are faults, and which of those still stand."""

import time

import pytest
from support.node import SYSTEM_LIBS, Gpu
from support.outcome import cuwhy

LOADED = "NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.65.06"
SXID = "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): "


def xid(number, text="Ch 00000008", bus="1a"):
    return f"NVRM: Xid (PCI:0000:{bus}:00): {number}, {text}"


@pytest.fixture
def without_nvml(node):
    """Nothing but the log says how the GPU is."""
    node.healthy().remove(f"{SYSTEM_LIBS}/libnvidia-ml*")
    return node


@pytest.mark.parametrize(
    ("line", "cause", "action"),
    [
        (xid(79, "pid='<unknown>', name=<unknown>, GPU has fallen off the bus."), "gpu-fallen-off-bus", "reboot"),
        ("NVRM: GPU 0000:1a:00.0: GPU has fallen off the bus.", "gpu-fallen-off-bus", "reboot"),
        ("NVRM: Xid (0000:1a:00): 48, An uncorrectable double bit error", "ecc-uncorrectable", "reset"),
        ("NVRM: Xid (PCI:0000:1a:00 GPU-I:05): 95, pid=7062, Uncontained", "ecc-uncorrectable", "reset"),
        (xid(64), "row-remap-failure", "reset"),
        (xid(119, "pid=9, name=nvidia-smi, Timeout waiting for RPC from GSP!"), "gsp-timeout", "reset"),
        (xid(74), "nvlink-error", "reset"),
        (xid(145, "RLW_SRC_TRACK Fatal XC1 i0 Link 00"), "nvlink-error", "reset"),
        (SXID + "20034, Fatal, Link 30 LTSSM Fault Up", "nvlink-error", "reset"),
        (xid(62), "gpu-reset-required", "reset"),
        (
            xid(154, "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x2 (Node Reboot Required)"),
            "gpu-reset-required",
            "reboot",
        ),
    ],
)
def test_a_fault_stands_until_the_driver_is_loaded_again(without_nvml, line, cause, action):
    without_nvml.log(LOADED, line, xid(45))
    assert without_nvml.check("--passive").only(cause)["action"] == action
    without_nvml.log(line, LOADED)
    without_nvml.check("--passive").quiet()


@pytest.mark.parametrize(
    "later",
    [
        xid(154, "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"),
        "NVRM: GPU at PCI:0000:1a:00: GPU-11111111-aaaa-bbbb-cccc-0123456789ab",
    ],
)
def test_the_log_can_show_a_reset(without_nvml, later):
    without_nvml.log(xid(119), later)
    without_nvml.check("--passive").quiet()
    without_nvml.log(xid(119), later.replace(":1a:", ":2a:"))
    without_nvml.check("--passive").only("gsp-timeout")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (xid(79), "gpu-fallen-off-bus"),
        (xid(48), "ecc-uncorrectable"),
        (xid(63), "gpu-reset-required"),
        (xid(64), "row-remap-failure"),
        (xid(120), "gsp-timeout"),
        (SXID + "20034, Fatal, Link 30", "nvlink-error"),
    ],
)
def test_the_gpus_state_can_show_a_reset(node, line, cause):
    node.healthy().log(line)
    assert node.check("--passive").quiet(notes=[cause]).report["findings"][0]["action"] == "rerun"


def test_an_xid_gives_the_reason_for_the_recovery_action(node):
    node.healthy(Gpu(0, health={"recovery": 1})).log(xid(119), xid(119))
    node.fault("cuInit", "hang")
    finding = node.check("--timeout", "3").only("gsp-timeout", saying="the last of 2")
    assert [one["id"] for one in finding["consequences"]] == ["gpu-reset-required", "driver-unresponsive"]


def test_an_older_driver_leaves_it_open_until_a_kernel_has_run(node):
    node.healthy(Gpu(0, health={"recovery": None})).log(xid(119))
    assert node.check("--passive").only("gsp-timeout", "warning")["confidence"] == "possible"
    node.check().quiet(notes=["gsp-timeout"])


def test_a_contained_memory_error_needs_only_a_rerun(node):
    node.healthy(Gpu(0, health={"uncorrected": 1})).log(xid(94))
    assert node.check().only("ecc-uncorrectable", "warning")["action"] == "rerun"


@pytest.mark.parametrize("number", [13, 31, 43])
def test_a_programs_xid_is_a_note_that_names_it(node, number):
    node.healthy().log(xid(number, "pid=4242, name=train.py, Ch 00000008"), xid(number, "ESR 0x504648=0x10e"), xid(45))
    (note,) = node.check().quiet(notes=["xid-logged"]).report["findings"]
    assert ("train.py (pid 4242)" in note["summary"], note["subject"]["process"]) == (True, 4242)


def test_an_old_note_is_dropped_but_an_old_fault_is_not(without_nvml):
    without_nvml.log(xid(31), xid(119))
    without_nvml.write_proc("uptime", f"{time.monotonic() + 48 * 3600:.2f} 1.00\n")
    outcome = without_nvml.check("--passive")
    outcome.only("gsp-timeout", saying="48 h ago")
    assert outcome.notes == []


@pytest.mark.parametrize(
    ("line", "notes"),
    [
        (xid(68), ["xid-logged"]),
        (xid(145, "RLW_SRC_TRACK Nonfatal XC0 i0 Link 00"), ["nvlink-error"]),
        (xid(92), []),
        (SXID + "12028, Non-fatal, Link 32 egress non-posted PRIV error", []),
        ("python[7]: segfault at 0 in NVRM: Xid (PCI:0000:1a:00): 79, x", []),
        ("NVRM: Xid (PCI:): ", []),
    ],
)
def test_no_fault(without_nvml, line, notes):
    without_nvml.log(line)
    without_nvml.check("--passive").quiet(notes)


def recovery(text):
    return xid(154, f"GPU recovery action changed from 0x0 (None) to {text}")


@pytest.mark.parametrize(
    ("line", "cause", "action"),
    [
        (recovery("0x1 (PF FLR)"), "gpu-reset-required", "reset"),
        (recovery("0x2 (OS Reboot)"), "gpu-reset-required", "reboot"),
        (recovery("0x3 (Drain P2P)"), "gpu-reset-required", "rerun"),
        (recovery("0x4 (Drain and Reset)"), "gpu-reset-required", "reset"),
        (recovery("0x7 (Any New Name)"), "gpu-reset-required", "reboot"),
        (recovery("0x1f (Any New Name)"), "gpu-reset-required", "reset"),
        *[(xid(number), "gpu-reset-required", "reset") for number in (109, 167, 169, 173, 175)],
        (xid(64), "row-remap-failure", "reset"),
        (xid(157), "xid-logged", "rerun"),
        (xid(94), "ecc-uncorrectable", "rerun"),
    ],
)
def test_check_and_explain_ask_for_the_same(without_nvml, line, cause, action):
    without_nvml.log(line)
    for outcome in [without_nvml.check("--passive"), cuwhy("explain", "--json", input=line)]:
        assert [(found["id"], found["action"]) for found in outcome.report["findings"]] == [(cause, action)], outcome


def test_a_failed_repair_is_a_warning_whatever_the_memorys_state(node):
    node.healthy().log(xid(157))
    node.check().only("xid-logged", "warning", saying="tell its vendor")


def test_a_context_timeout_is_a_note_once_the_driver_asks_for_nothing(node):
    node.healthy().log(xid(109))
    node.check("--passive").quiet(notes=["gpu-reset-required"])


def test_an_unknown_xid_is_not_healthy_until_it_is_old_or_the_site_has_judged_it(node):
    node.healthy().log(xid(999))
    outcome = node.check()
    assert (outcome.code, outcome.problems, "Xid 999" in outcome.unchecked["the state of GPU 0"]) == (3, [], True)
    assert cuwhy("explain", "--json", input=xid(999)).report["verdict"] != "ok"
    node.write("/etc/cuwhy.toml", '[xid]\n999 = "ignore"\n')
    node.check().quiet()
    node.remove("/etc/cuwhy.toml")
    node.write_proc("uptime", f"{time.monotonic() + 48 * 3600:.2f} 1.00\n")
    node.check().quiet()


def test_only_the_kernel_is_believed(without_nvml):
    without_nvml.log(xid(79), priority=12)
    without_nvml.check("--passive").quiet()


def test_a_gpu_outside_the_container_is_a_note(node):
    node.healthy(Gpu(0), Gpu(1)).in_docker().remove("/dev/nvidia1")
    node.log(xid(79, bus="2a"))
    node.check().quiet(notes=["gpu-fallen-off-bus"])


def test_a_site_can_override_the_policy(without_nvml):
    without_nvml.log(xid(109), xid(119))
    without_nvml.write("/etc/cuwhy.toml", '[xid]\n109 = "reboot"\n119 = "ignore"\n')
    assert without_nvml.check("--passive").only("gpu-reset-required", saying="Xid 109")["action"] == "reboot"


def test_an_unreadable_log_is_unchecked(node):
    node.healthy().deny(1, "kmsg")
    assert "not permitted" in node.check().quiet().unchecked["kernel log"]
    node.link("/dev/kmsg", "null")
    assert "not the kernel's log" in node.check().quiet().unchecked["kernel log"]


def test_our_own_time_limit_does_not_bring_an_old_xid_back(node):
    node.healthy().log(xid(119))
    node.fault("recovery", "hang")
    outcome = node.check("--passive", "--timeout", "1")
    assert (outcome.code, outcome.report["findings"][0]["confidence"]) == (3, "possible"), outcome
    node.check("--passive", "--timeout", "3").only("gsp-timeout")


def test_a_kernel_that_runs_clears_it_without_nvml(without_nvml):
    without_nvml.log(xid(79))
    without_nvml.check().quiet(notes=["gpu-fallen-off-bus"])
