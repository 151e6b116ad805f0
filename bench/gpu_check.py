"""`cuwhy check` on a real GPU, against its baselines."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import BUILD, CUWHY, Command, medians, print_ratio

FLOOR = str(BUILD / "bin" / "floor")
NO_WHEELS = {"VIRTUAL_ENV": "", "CONDA_PREFIX": "", "CUDA_HOME": ""}


def libcufile_found() -> str | None:
    snapshot = json.loads(
        subprocess.check_output([CUWHY, "snapshot", "--passive", "--unmasked"], env={**os.environ, **NO_WHEELS})
    )
    files = snapshot["libraries"]["cufile"]["files"]
    return str(files[0]["path"]) if files else None


def main() -> None:
    subprocess.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], check=True)
    commands = {
        "floor": Command([FLOOR], {"CUDA_CACHE_DISABLE": "1"}),
        "nvidia-smi": Command(["nvidia-smi"]),
        "check --passive": Command([CUWHY, "--passive"]),
    }
    found = libcufile_found()
    cufile = found or next(map(str, Path(sys.prefix).glob("lib/*/site-packages/nvidia/*/lib/libcufile.so.0")), None)
    if not found:
        commands["check"] = Command([CUWHY], NO_WHEELS)
    with tempfile.TemporaryDirectory() as scratch:
        if cufile:
            commands["libcufile alone"] = Command([FLOOR, cufile], {"CUFILE_LOGFILE_PATH": f"{scratch}/cufile.log"})
            commands["check with libcufile"] = Command([CUWHY], {"CUDA_HOME": str(Path(cufile).parents[1])})
        times = medians(commands, rounds=7)

    print_ratio(times, "check --passive", "nvidia-smi", 1)
    if not found:
        print_ratio(times, "check", "floor", 2)
    if cufile and 1.3 * times["libcufile alone"] > 2 * times["floor"]:
        print_ratio(times, "check with libcufile", "libcufile alone", 1.3)
    elif cufile:
        print_ratio(times, "check with libcufile", "floor", 2)
        print(f"libcufile alone: {times['libcufile alone']:.3f} s")


if __name__ == "__main__":
    main()
