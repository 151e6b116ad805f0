"""`cuwhy explain` on large logs, against grep."""

import random
import subprocess
import tempfile
from pathlib import Path

from timing import CUWHY, Command, medians, print_ratio, seconds

ERROR = b"[rank3]: RuntimeError: CUDA error: an illegal memory access was encountered\n"
MEGABYTE = 10**6


def training_lines() -> bytes:
    numbers = random.Random(1)
    lines = (
        f"2026-01-05 09:{step // 60 % 60:02}:{step % 60:02},{step % 1000:03} INFO [rank{step % 8}] epoch 3 step {step} "
        f"loss {numbers.random():.4f} lr 3.0e-04 device cuda:0 tokens/s {numbers.randrange(10**5)}\n"
        for step in range(9000)
    )
    return "".join(lines).encode()


def write(path: Path, block: bytes, size: int) -> Command:
    with path.open("wb") as file:
        for _ in range(size // len(block)):
            file.write(block)
        file.write(ERROR + block)
    return Command([CUWHY, "explain", str(path)], exit_code=1)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "train.log")
        explain = write(log, training_lines(), 1000 * MEGABYTE)
        times = medians({"explain, 1 GB": explain, "grep": Command(["grep", "-c", "-F", "CUDA", str(log)])}, rounds=5)
        print_ratio(times, "explain, 1 GB", "grep", 5)
        peak = subprocess.run(
            ["/usr/bin/time", "-f", "%M", *explain.words], capture_output=True, text=True, check=False
        )
        print(f"peak memory: {int(peak.stderr.split()[-1]) / 1024:.0f} MiB")

        for name, block, size in [
            ("training lines", training_lines(), 100 * MEGABYTE),
            ("one endless line", training_lines().replace(b"\n", b" "), 100 * MEGABYTE),
            ("repeats of an error", ERROR * 1000, 100_000 * len(ERROR)),
        ]:
            small, large = (seconds(write(log, block, size * times)) for times in (1, 10))
            print(f"{name}: {size // MEGABYTE} MB in {small:.2f} s, ten times that in {large:.2f} s")


if __name__ == "__main__":
    main()
