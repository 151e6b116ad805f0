"""The formats that other programs read. tests/integration gives them to the real ones."""

import time

import pytest
from support.node import Gpu

STATES = {
    "ok": ({}, "CUDA OK: No error found", 0, 0),
    "warning": ({"clocks": 0x40}, "CUDA WARNING: gpu-throttled (rerun): GPU 0", 1, 0),
    "error": ({"uncorrected": 1}, "CUDA CRITICAL: ecc-uncorrectable (reset): the memory of GPU 0", 2, 1),
}


@pytest.mark.parametrize("state", STATES)
def test_codes_and_limits(node, state):
    health, start, nagios_code, npd_code = STATES[state]
    node.healthy(*[Gpu(number, health=health) for number in range(9)])
    nagios, npd = (node.cuwhy("--passive", "--format", name) for name in ["nagios", "npd"])
    assert (nagios.code, npd.code) == (nagios_code, npd_code)
    status, performance = nagios.out.splitlines()[0].split(" | ")
    assert status.startswith(start)
    assert performance.startswith(f"errors={9 if state == 'error' else 0};")
    assert len(status) < 80
    assert len(nagios.out) < 1024
    assert (len(npd.out) <= 80, npd.out.count("\n")) == (True, 1)
    assert start.split(": ", 1)[1] in npd.out


def test_a_timeout_is_unknown_and_ends_within_the_detectors_limit(node):
    node.healthy().fault("nvmlInit", "hang")
    start = time.monotonic()
    assert node.cuwhy("--passive", "--format", "npd").code == 2
    assert time.monotonic() - start < 5
    outcome = node.cuwhy("--passive", "--format", "nagios", "--timeout", "1")
    assert (outcome.code, outcome.out[:13]) == (3, "CUDA UNKNOWN:")


@pytest.mark.parametrize("mistake", [["--bogus"], ["--timeout", "soon"], ["--config", "/absent"], ["--from", "/a|b"]])
def test_wrong_usage_is_unknown_too(node, mistake):
    nagios = node.cuwhy(*mistake, "--format", "nagios")
    assert (nagios.code, nagios.out[:13], "|" in nagios.out) == (3, "CUDA UNKNOWN:", False)
    npd = node.cuwhy(*mistake, "--format=npd")
    assert (npd.code, 0 < len(npd.out) <= 80) == (2, True)


def test_prometheus(node):
    node.healthy(Gpu(0), Gpu(1, health={"recovery": 2})).remove("/dev/kmsg")
    assert node.cuwhy("--passive", "--format", "prometheus", "-o", "cuwhy.prom").code == 1
    (file,) = node.path("/work").iterdir()
    series = dict(line.rsplit(" ", 1) for line in file.read_text().splitlines() if not line.startswith("#"))
    assert abs(int(series.pop("cuwhy_last_check_timestamp_seconds")) - time.time()) < 60
    finding = 'cause="gpu-reset-required",severity="error",confidence="confirmed"'
    assert {name: value for name, value in series.items() if value != "0"} == {
        'cuwhy_verdict{verdict="error"}': "1",
        f'cuwhy_finding{{{finding},gpu="{node.gpus[1].uuid}",action="reboot"}}': "1",
        'cuwhy_unchecked{what="kernel log"}': "1",
        "cuwhy_gpus": "2",
        'cuwhy_driver_info{version="580.65.06"}': "1",
    }


def test_the_termination_message_is_short_and_starts_with_the_cause(node):
    node.healthy(*[Gpu(number, health={"remap_failed": 1}) for number in range(9)])
    assert node.cuwhy("--passive", "--termination-log", "message").code == 1
    message = node.path("/work/message").read_text()
    assert (message[:27], len(message) <= 2048) == ("row-remap-failure (replace)", True)
    assert node.cuwhy("--passive", "--termination-log", "message", "--ignore", "row-remap-failure").code == 0
    assert node.path("/work/message").read_text() == ""
