"""`cuwhy compare` on fleets of eight-GPU nodes, among which a few odd ones are planted."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import CUWHY

SNAPSHOT = """
import pathlib, sys
from support.node import Gpu, Node
node = Node(pathlib.Path(sys.argv[1])).healthy(*[Gpu(number) for number in range(8)])
print(node.cuwhy("snapshot", "--unmasked").out)
"""
PLANTED = {
    17: ('"uncorrected_errors": 0', '"uncorrected_errors": 3'),
    1234: ('"power_limit_watts": 700', '"power_limit_watts": 400'),
    1999: ("6.8.0-50-generic", "6.8.0-31-generic"),
}


def simulated_snapshot(folder: Path) -> str:
    tests = Path(__file__).resolve().parents[1] / "tests"
    return subprocess.check_output([sys.executable, "-c", SNAPSHOT, folder], cwd=tests, text=True)


def measure(folder: Path, nodes: int, most_seconds: float) -> None:
    command = ["/usr/bin/time", "-f", "%e %U %S %M", CUWHY, "compare", "--json", str(folder)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds, user, system, kibibytes = map(float, done.stderr.split()[-4:])
    report = json.loads(done.stdout)
    named = {host for entry in report["findings"] + report["groups"][0]["odd"] for host in entry["hosts"]}
    if report["nodes"] != nodes or named != {f"gpu{number:05}" for number in PLANTED}:
        raise SystemExit(f"read {report['nodes']} of {nodes} snapshots, and named {sorted(named)}")
    megabytes = kibibytes * 1024 / 10**6
    verdict = "met" if seconds < most_seconds and megabytes < 500 else "MISSED"
    print(
        f"compare, {nodes} nodes: {seconds:.1f} s ({user + system:.1f} s of CPU), {megabytes:.0f} MB, odd nodes found; "
        f"target {most_seconds} s and 500 MB, {verdict}"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        snapshot = simulated_snapshot(Path(scratch))
        folder = Path(scratch, "fleet")
        folder.mkdir()
        for first, nodes, most_seconds in [(0, 2000, 5), (2000, 20_000, 50)]:
            for number in range(first, nodes):
                text = snapshot.replace("gpu017", f"gpu{number:05}").replace("0123456789ab", f"{number:012x}")
                old, new = PLANTED.get(number, ("", ""))
                (folder / f"gpu{number:05}.json").write_text(text.replace(old, new, 1))
            measure(folder, nodes, most_seconds)


if __name__ == "__main__":
    main()
