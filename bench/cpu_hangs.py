"""`cuwhy explain` on the flight-recorder dumps of many made-up ranks, of which one has stalled."""

import importlib.util
import json
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import CUWHY, Command, print_ratio, seconds

ENTRIES = 2000
GROUP = 8
STALLED = 77
TORCH = "/venv/lib/python3.12/site-packages/torch/"
FRAMES = [
    *({"name": "all_reduce", "filename": f"{TORCH}distributed/layer_{depth}.py", "line": depth} for depth in range(12)),
    {"name": "train_step", "filename": "/work/train.py", "line": 26},
]
# Of the same length as what takes their place in each rank's copy.
NAME = "NAME!"
MEMBERS = "M" * 80


def entry(number: int, is_done: bool) -> dict[str, object]:
    """The calls alternate between the rank's own small group and the whole job."""
    return {
        "frames": list(FRAMES),
        "record_id": 50_000 + number,
        "pg_id": 1 - number % 2,
        "process_group": ("0", "default_pg") if number % 2 else (NAME, "tensor_parallel"),
        "thread_name": "python",
        "thread_id": "140214206886208",
        "collective_seq_id": 25_000 + number // 2,
        "p2p_seq_id": 0,
        "op_id": 25_000 + number // 2,
        "profiling_name": "nccl:all_reduce",
        "time_created_ns": 1_800_000_000 * 10**9 + number * 10**7,
        "input_sizes": [[4096, 1 + number % 7]],
        "input_dtypes": ["BFloat16"],
        "output_sizes": [[4096, 1 + number % 7]],
        "output_dtypes": ["BFloat16"],
        "state": "completed" if is_done else "scheduled",
        "time_discovered_started_ns": None,
        "time_discovered_completed_ns": 1_800_000_001 * 10**9 + number * 10**7 if is_done else None,
        "retired": is_done,
        "timeout_ms": 600_000,
        "is_p2p": False,
    }


def dump(ranks: int, end: int, waits: bool) -> bytes:
    config = {
        "0": {"name": "0", "desc": "default_pg", "ranks": str(list(range(ranks)))},
        NAME: {"name": NAME, "desc": "tensor_parallel", "ranks": MEMBERS},
    }
    entries = [entry(number, not waits or number < end - 1) for number in range(end - ENTRIES, end)]
    return pickle.dumps({"version": "2.10", "pg_config": config, "entries": entries}, protocol=2)


def write(folder: Path, ranks: int) -> int:
    """The stalled rank's neighbours wait for it, and all the other ranks wait for them."""
    stalled, neighbour, other = dump(ranks, 2000, False), dump(ranks, 2001, True), dump(ranks, 2002, True)
    total = 0
    for rank in range(ranks):
        group = rank // GROUP
        members = str(list(range(group * GROUP, (group + 1) * GROUP)))[:-1].ljust(len(MEMBERS) - 1) + "]"
        content = stalled if rank == STALLED else neighbour if group == STALLED // GROUP else other
        content = content.replace(NAME.encode(), b"%05d" % (group + 1)).replace(MEMBERS.encode(), members.encode())
        total += (folder / f"trace_{rank}").write_bytes(content)
    return total


def measure(ranks: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        size = write(Path(folder), ranks) / 10**6
        command = ["/usr/bin/time", "-f", "%e %U %S %M", CUWHY, "explain", "--json", folder]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    finding = json.loads(done.stdout)["findings"][0]
    if (finding["id"], finding["subject"]) != ("rank-stalled", {"rank": STALLED}):
        sys.exit(f"wrong answer: {finding}")
    wall, user, system, kibibytes = map(float, done.stderr.split()[-4:])
    print(
        f"{ranks} ranks of {ENTRIES} entries, {size:.0f} MB: {wall:.2f} s, of CPU {user + system:.2f} s = "
        f"{1000 * (user + system) / size:.2f} s for each GB; {kibibytes * 1024 / 10**6:.0f} MB of memory, target 1000"
    )


def compare_with_fr_trace(ranks: int) -> None:
    if not importlib.util.find_spec("torch"):
        print("fr_trace: skipped, since this Python has no PyTorch")
        return
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), ranks)
        fr_trace = [sys.executable, "-m", "torch.distributed.flight_recorder.fr_trace", folder, "--prefix", "trace_"]
        explain = Command([CUWHY, "explain", folder], exit_code=1)
        print_ratio({"explain": seconds(explain), "fr_trace": seconds(Command(fr_trace))}, "explain", "fr_trace", 0.05)


if __name__ == "__main__":
    for count in (256, 1024, 4096):
        measure(count)
    compare_with_fr_trace(256)
