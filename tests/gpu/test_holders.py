"""`reap --yes` runs only after its plan is seen to name nothing but these tests' own processes."""

import os
import re
import signal
import subprocess
import sys

import pytest
from support.holders import Holders, actions, alive, states, wait_until
from support.outcome import BUILD, CUWHY, cuwhy, run

pytestmark = pytest.mark.whole_card

HOLDER = BUILD / "bin" / "holder"

TRAINER = """
import os, sys, time, torch

class SlowReads(torch.utils.data.Dataset):
    def __len__(self):
        return 100
    def __getitem__(self, index):
        os.write(1, b"%d\\n" % os.getpid())
        time.sleep(100)

weights = torch.zeros(1 << 30, device="cuda")
next(iter(torch.utils.data.DataLoader(SlowReads(), num_workers=2, multiprocessing_context="fork")))
"""


@pytest.fixture
def holders():
    if any(state in ("orphan", "active") for state in states(cuwhy("who", "--json")).values()):
        pytest.skip("the GPU is in use by processes that are not these tests'")
    with Holders() as started:
        yield started
    wait_until(lambda: cuwhy("who", "--json").report["gpus"][0]["memory_used_bytes"] < 1 << 28)


@pytest.fixture
def bystanders(holders):
    (monitor,) = holders.start([HOLDER, "watch"])
    job, worker = holders.start([HOLDER, "context", "allocate", "detach"])
    (idle,) = holders.start([HOLDER, "become-child", "init"])
    return {idle: "monitor", monitor: "monitor", job: "active", worker: "worker"}


def known_states(outcome):
    """The machine's own monitoring may open the GPU at any moment. Any other holder counts, cuwhy's own probes too."""
    return {
        holder["pid"]: holder["state"]
        for holder in outcome.report["gpus"][0]["holders"]
        if holder["state"] != "monitor" or re.search(r"cuwhy|holder", holder["command"])
    }


def assert_named_and_reaped(orphans, bystanders):
    who = cuwhy("who", "--json")
    assert known_states(who) == {**bystanders, **dict.fromkeys(orphans, "orphan")}, who
    assert who.report["gpus"][0]["unaccounted_bytes"] > 4 << 30
    without_kcmp = run([HOLDER, "no-kcmp", "run", CUWHY, "who", "--json"])
    assert known_states(without_kcmp) == known_states(who), without_kcmp
    assert cuwhy("--json").problems == ["gpu-memory-orphaned"]
    assert actions(cuwhy("reap", "--json")) == dict.fromkeys(orphans, "end")
    reaped = cuwhy("reap", "--yes", "--json")
    (gpu,) = reaped.report["gpus"]
    assert (reaped.code, gpu["freed"]) == (0, True), reaped
    assert gpu["used_bytes_before"] - gpu["used_bytes_after"] > 4 << 30
    assert not any(map(alive, orphans))
    after = cuwhy("who", "--json").quiet()
    assert known_states(after) == bystanders, after


def test_forked_orphan(holders, bystanders):
    assert_named_and_reaped(holders.start([HOLDER, "context", "allocate", "fork", "exit"]), bystanders)


def test_dataloader_workers_of_a_killed_trainer(bystanders):
    pytest.importorskip("torch")
    with subprocess.Popen([sys.executable, "-c", TRAINER], stdout=subprocess.PIPE) as trainer:
        workers = [int(trainer.stdout.readline()) for _ in range(2)]
        pinned = [os.pidfd_open(pid) for pid in workers]
        try:
            expected = {**bystanders, trainer.pid: "active", **dict.fromkeys(workers, "worker")}
            assert known_states(cuwhy("who", "--json").quiet()) == expected
            trainer.kill()
            trainer.wait()
            assert_named_and_reaped(workers, bystanders)
        finally:
            trainer.kill()
            for pid, descriptor in zip(workers, pinned, strict=True):
                if alive(pid):
                    signal.pidfd_send_signal(descriptor, signal.SIGKILL)


@pytest.mark.usefixtures("bystanders")
def test_from_a_child_pid_namespace():
    inside = ["unshare", "--pid", "--fork", "--mount-proc"]
    if run([*inside, "true"]).code != 0:
        pytest.skip("cannot make a PID namespace")
    who = run([*inside, CUWHY, "who", "--json"])
    assert (who.code, who.problems, states(who)) == (3, [], {}), who
    assert "PID namespace" in who.out
    assert run([*inside, CUWHY, "reap", "--json"]).report["plan"] == []
