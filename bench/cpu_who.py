"""`cuwhy who` against fuser on a crowded machine, over the simulated driver. Needs root."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import Command, medians, print_ratio

DESCRIPTORS_EACH = 20


def crowd(count: int) -> list[subprocess.Popen[bytes]]:
    files = [os.open("/etc/passwd", os.O_RDONLY) for _ in range(DESCRIPTORS_EACH - 3)]
    return [subprocess.Popen(["sleep", "600"], pass_fds=files) for _ in range(count)]


def simulated_who(folder: str) -> tuple[list[str], Path]:
    """The command line of a sandbox with one GPU, and its device file."""
    script = (
        "import sys, pathlib; from support.node import Node\n"
        "print(*Node(pathlib.Path(sys.argv[1])).healthy().sandbox(real_root=True), sep='\\n')"
    )
    tests = Path(__file__).resolve().parents[1] / "tests"
    sandbox = subprocess.check_output([sys.executable, "-c", script, folder], cwd=tests, text=True).splitlines()
    return sandbox, Path(folder, "root/dev/nvidia0")


def main() -> None:
    processes: list[subprocess.Popen[bytes]] = []
    with tempfile.TemporaryDirectory() as folder:
        sandbox, device = simulated_who(folder)
        holder = subprocess.Popen(
            [*sandbox, "/opt/bin/holder", "context"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
        )
        commands = {
            "who": Command([*sandbox, "/opt/bin/cuwhy", "who"]),
            "fuser": Command(
                ["fuser", str(device), str(device.with_name("nvidiactl")), str(device.with_name("nvidia-uvm"))]
            ),
        }
        try:
            for count in [500, 1250, 2500, 5000]:
                processes += crowd(count - len(processes))
                print(f"{count} processes, {count * DESCRIPTORS_EACH} descriptors: ", end="")
                print_ratio(medians(commands, rounds=5), "who", "fuser", 1)
        finally:
            for process in [holder, *processes]:
                process.kill()
            holder.communicate()


if __name__ == "__main__":
    main()
