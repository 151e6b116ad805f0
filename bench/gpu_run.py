"""`cuwhy run` against the plain program and other tools: `gpu_run.py [WORD...]` picks workloads and ways by name.

Every way of running a workload is started several times, since processes differ by a few percent. They all wait, and
then take turns at timing their own work, on the same two cores.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from timing import CUWHY

PROGRAMS = Path(__file__).resolve().parents[1] / "tests" / "programs"
COPIES = int(os.environ.get("COPIES", "3"))
ROUNDS = int(os.environ.get("ROUNDS", "3"))
RUN = [CUWHY, "run", "--error-exitcode", "1"]
WAYS = {"plain": [], "traced": [*RUN, "--"], "guard": [*RUN, "--guard", "--"], "fence": [*RUN, "--fence", "--"]}
# These two tell the cost of the fences from that of the driver's core dump.
WAYS["fence, no dump"] = ["env", "CUDA_ENABLE_COREDUMP_ON_EXCEPTION=0", *WAYS["fence"]]
WAYS["dump alone"] = ["env", "CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1"]
# Each of these is timed once. compute-sanitizer cannot see overruns within PyTorch's cache.
OTHER_TOOLS = {
    "sanitizer": ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", "STEPS=1", "compute-sanitizer"],
    "blocking": ["env", "CUDA_LAUNCH_BLOCKING=1"],
    "history": ["env", "RECORD_HISTORY=1"],
}
FRAMEWORKS = [sys.executable, str(PROGRAMS / "frameworks.py")]


@dataclass
class Workload:
    name: str
    command: list[str]
    targets: dict[str, float]
    other_ways: list[str] = field(default_factory=list)
    copies: int = COPIES
    rounds: int = ROUNDS


class Worker:
    """Prints `ready` and its pid, and then a time for each line that it reads."""

    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def read(self) -> str:
        assert self.process.stdout
        for line in self.process.stdout:
            if line.startswith("ready") or line[:1].isdigit():
                return line.split()[-1]
        raise SystemExit(f"{self.process.args!r} ended early")

    def await_and_pin(self) -> None:
        for thread in Path(f"/proc/{self.read()}/task").iterdir():
            os.sched_setaffinity(int(thread.name), sorted(os.sched_getaffinity(0))[-4::2])

    def seconds(self) -> float:
        print(file=self.process.stdin, flush=True)
        return float(self.read())

    def close(self) -> None:
        self.process.communicate()
        if self.process.returncode != 0:
            raise SystemExit(f"{self.process.args!r} exited {self.process.returncode}")


def take_turns(workload: Workload, turns: list[str]) -> dict[str, list[float]]:
    runs: dict[str, list[float]] = {way: [] for way in turns}
    workers = [(way, Worker([*(WAYS | OTHER_TOOLS)[way], *workload.command])) for way in turns]
    for _, worker in workers:
        worker.await_and_pin()
    for number in range(workload.rounds):
        for way, worker in workers:
            if way in WAYS or number == 0:
                runs[way].append(worker.seconds())
    with ThreadPoolExecutor(len(workers)) as pool:
        list(pool.map(Worker.close, [worker for _, worker in workers]))
    return runs


def ratio_to_plain(seconds: list[float], plain: list[float]) -> float:
    """Each turn is held against the plain one just before it, since the machine's own speed drifts."""
    if len(seconds) < len(plain):
        return statistics.median(seconds) / statistics.median(plain)
    return statistics.median(one / other for one, other in zip(seconds, plain, strict=True))


def measure(workload: Workload, wanted: set[str]) -> None:
    ways = [way for way in [*workload.targets, *workload.other_ways] if not wanted or way in wanted]
    if not ways:
        return
    turns = [way for _ in range(workload.copies) for way in ["plain", *ways] if way in WAYS]
    runs = take_turns(workload, turns + [way for way in ways if way in OTHER_TOOLS])

    print(f"{workload.name}:")
    for way, seconds in runs.items():
        ratio, target = ratio_to_plain(seconds, runs["plain"]), workload.targets.get(way)
        verdict = f" (target {target}, {'met' if ratio <= target else 'MISSED'})" if target else ""
        spread = f"from {min(seconds):.4g} to {max(seconds):.4g}"
        print(f"  {way}: {statistics.median(seconds):.4g} s, {spread}; {ratio:.3f} x{verdict}", flush=True)


def measure_memory() -> None:
    programs = {
        way: subprocess.Popen([*WAYS[way], *FRAMEWORKS, "resident_memory"], stdout=subprocess.PIPE, text=True)
        for way in ["plain", "traced"]
    }
    for way, program in programs.items():
        print(f"MiB resident after each million launches, {way}:", *program.communicate()[0].split())


def main() -> None:
    ways = {word for word in sys.argv[1:] if word in WAYS | OTHER_TOOLS}
    names = set(sys.argv[1:]) - ways
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/runtime"
        compiler = subprocess.Popen(["nvcc", "-O2", "-arch=native", "-o", program, PROGRAMS / "runtime.cu"])
        reruns, llama = ["blocking", "history"], [*FRAMEWORKS, "time_llama"]
        for workload in [
            Workload(
                "training step",
                [*FRAMEWORKS, "time_training"],
                {"traced": 1.03, "guard": 1.05, "fence": 1.1},
                ["sanitizer", *reruns],
            ),
            # Apart, since fences give way on a card that so many copies would fill.
            Workload("Llama step", llama, {"traced": 1.05, "guard": 1.1}, reruns, rounds=3 * ROUNDS),
            Workload("Llama step, fenced", llama, {"fence": 1.15}, rounds=3 * ROUNDS),
            Workload("DDP step", [*FRAMEWORKS, "time_ddp"], {"traced": 1.02}),
            Workload("a tiny PyTorch operation", [*FRAMEWORKS, "time_tiny_operations"], {"traced": 1.3}),
            Workload(
                "100,000 tiny launches",
                [program, "launches"],
                {"traced": 1.15, "guard": 1.5, "fence": 1.5},
                ["sanitizer"],
            ),
            Workload("the same with 10,000 live allocations", [program, "crowded-launches"], {"guard": 3}),
            Workload(
                "stencil",
                [program, "stencil"],
                {"traced": 1.02, "guard": 1.02, "fence": 1.02},
                ["fence, no dump", "dump alone", "sanitizer"],
                copies=2,
            ),
        ]:
            if not names or any(word in workload.name for word in names):
                if workload.command[0] == program:
                    compiler.wait()
                measure(workload, ways)
        compiler.wait()
    if not names or "memory" in names:
        measure_memory()


if __name__ == "__main__":
    main()
