"""Starting the real NCCL jobs of tests/programs/ranks.py, and those of cpu_ranks.py that need no GPU."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from support.cluster import free_port
from support.holders import wait_until
from support.outcome import PROJECT, cuwhy

PROGRAM = PROJECT / "tests" / "programs" / "ranks.py"
CPU_PROGRAM = PROGRAM.with_name("cpu_ranks.py")
GUILTY_RANKS = {
    "stuck": 2,
    "raises": 2,
    "slow": 1,
    "uneven": 1,
    "kernel": 3,
    "order": 0,
    "barrier": 3,
    "size": 1,
    "ddp-loader": 1,
    "ddp-lock": 3,
    "fsdp-lock": 3,
    "fsdp-poll": 2,
}
HEALTHY = ["healthy", "save", "compile", "ddp", "fsdp"]


def guilty_line(kind, program=PROGRAM):
    """The number of the line whose comment names this kind."""
    lines = program.read_text().splitlines()
    (number,) = [at + 1 for at, line in enumerate(lines) if kind in line.partition(" guilty:")[2].split()]
    return number


def torchrun(kind, *options, size=4):
    """The job's command, on ports of its own so that several can run at once."""
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={size}"]
    ports = [f"NCCL_RAS_ADDR=127.0.0.1:{free_port()}", *launcher, f"--master-port={free_port()}"]
    return ["env", "OMP_NUM_THREADS=1", *ports, str(PROGRAM), kind, *options]


def descendants(pid):
    parents = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(path.parent.name)] = int(path.read_text().rpartition(")")[2].split()[1])
    found = [pid]
    for parent in found:
        found += [child for child, its_parent in parents.items() if its_parent == parent]
    return found[1:]


class Job:
    """A command whose ranks each print "warm". Leaving the block kills all its processes."""

    def __init__(self, command, log, size=4, **options):
        self.log = log
        self.size = size
        with open(log, "w") as output:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=log.parent, **options
            )
        self.pid = self.process.pid

    def wait_until_warm(self, seconds=120):
        def is_warm():
            return self.log.read_text().count("warm\n") >= self.size

        wait_until(lambda: is_warm() or self.process.poll() is not None, seconds)
        assert is_warm(), self.log.read_text()
        return self

    def pids(self):
        """Of its ranks, by their numbers."""
        found = {}
        for pid in reversed(descendants(self.pid)):
            variables = Path(f"/proc/{pid}/environ").read_text().split("\0")
            found |= {int(one[5:]): pid for one in variables if one.startswith("RANK=")}
        return found

    def hang(self, *options):
        return cuwhy("hang", "--pid", self.pid, *options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # torchrun gives each rank a session of its own.
        for pid in [self.pid, *descendants(self.pid)] if self.process.poll() is None else []:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()
