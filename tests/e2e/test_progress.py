"""Slow work shows on a terminal, and nowhere else. The work here goes on until its line has been seen."""

import contextlib
import os
import pty
import signal
import subprocess
import sys
import termios

import pytest
from support.outcome import ALLOW_PRELOADS, CUWHY, PROJECT
from support.terminal import read_until
from support.tracing import driver_as_package

ERASE = "\r\x1b[K"
HEALTHY = PROJECT / "examples" / "healthy.json"


@contextlib.contextmanager
def started(command, stderr, fed="", **options):
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": stderr}
    with subprocess.Popen([str(word) for word in command], start_new_session=True, **streams, **options) as process:
        try:
            process.stdin.write(fed.encode())
            process.stdin.flush()
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def screen_until(text, command, columns=0, env=None, **options):
    """What a terminal is sent up to that text. Meanwhile the same command, with no terminal, must show no progress."""
    options["env"] = {**ALLOW_PRELOADS, **(env or {}), "TERM": "xterm"}
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    with started(command, subprocess.PIPE, **options) as silent, started(command, theirs, **options):
        screen = read_until(ours, text)
        os.set_blocking(silent.stderr.fileno(), False)
        assert b"cuwhy" not in (silent.stderr.read() or b"")
    os.close(ours)
    os.close(theirs)
    return screen.decode()


@pytest.mark.parametrize(
    ("command", "call", "text"),
    [
        ("snapshot", "cuInit", "waiting for CUDA"),
        ("who", "nvmlInit", "waiting for NVML"),
        ("test", "cuInit", "starting CUDA"),
        ("fix", "cuInit", "checking this machine"),
    ],
)
def test_a_driver_that_does_not_answer(node, command, call, text):
    node.healthy().fault(call, "hang")
    screen_until(f"{ERASE}cuwhy: {text}", [*node.sandbox(), "/opt/bin/cuwhy", command])


def test_explain():
    screen_until(" of standard input (2 s)", [CUWHY, "explain"], fed="step 1 done\n" * 100_000)


def test_a_line_is_cut_to_the_terminals_width(tmp_path):
    (tmp_path / ("é" * 40)).symlink_to("/dev/stdin")
    screen = screen_until("é" * 5, [CUWHY, "explain", tmp_path / ("é" * 40)], 60, fed="step 1 done\n" * 100_000)
    assert max(len(line.encode()) for line in screen.split(ERASE)) < 60


def test_compare():
    screen_until("comparing 3 of 3 files", [CUWHY, "compare", HEALTHY, HEALTHY, "/dev/stdin"])


def test_hang():
    with started(["sleep", "600"], None) as job:
        screen_until("watching the processes (2 s)", [CUWHY, "hang", "--pid", job.pid, "--seconds", "600"])


@pytest.mark.parametrize(
    ("squeue", "text"), [("exec sleep 600", "waiting for squeue"), ("echo 7 RUNNING a,b", "the job on 2 nodes")]
)
def test_hang_of_a_slurm_job(tmp_path, squeue, text):
    for name, line in [("squeue", squeue), ("srun", "exec sleep 600")]:
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    screen_until(text, [CUWHY, "hang", "--job", "7"], env={"PATH": f"{tmp_path}:{os.defpath}"})


def test_reap(site):
    site.node.healthy().write("/etc/cuwhy.toml", "[reap]\ngrace_seconds = 60")
    (orphan,) = site.start("context", "stubborn", "fork", "exit")
    command = [*site.node.sandbox(real_root=True), "/opt/bin/cuwhy", "reap", "--yes"]
    screen_until(f"sent SIGTERM; waiting for pid {orphan} to end", command)


def test_run_keeps_the_programs_unfinished_line(simulated):
    simulated.node.fault("nvmlInit", "hang")
    simulated.node.describe_driver()
    script = (
        "import os, driver\ndriver.start()\ntry: driver.allocate(17 << 30)\nfinally: os.write(2, b'99%'), os._exit(1)"
    )
    env = {**simulated.env, "PYTHONPATH": driver_as_package(simulated.folder)}
    screen = screen_until("checking this machine", [CUWHY, "run", "--", sys.executable, "-c", script], env=env)
    assert screen.startswith(f"99%\r\n{ERASE}cuwhy: the program has ended")


def test_a_core_dump_that_takes_long(simulated, tmp_path):
    os.mkfifo(tmp_path / "dump")
    script = "import driver as d\nd.start()\nd.launch(d.kernels()[0], d.allocate(4000), 20000)\nd.wait()"
    env = {**simulated.env, "PYTHONPATH": driver_as_package(simulated.folder), "SIM_CORE_DUMP": str(tmp_path / "dump")}
    screen = screen_until("to say where", [CUWHY, "run", "--fence", "--", sys.executable, "-c", script], env=env)
    assert screen.startswith("cuwhy: a kernel has faulted. Please wait")
