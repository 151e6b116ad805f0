"""`cuwhy test` against the memory's rated bandwidth and cuBLAS. An argument gives the number of runs in a row."""

import json
import statistics
import subprocess
import sys
import time

from timing import CUWHY

# The best of random numbers and of small whole ones like the test's own, which draw less power.
CUBLAS = """
import torch
def speed(matrix):
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    for event in [start, end]:
        for _ in range(200):
            matrix @ matrix.T
        event.record()
    end.synchronize()
    return 200 * 2 * 8192**3 / start.elapsed_time(end) * 1000
shape = (8192, 8192)
matrices = [torch.randn(shape, device="cuda"), torch.randint(-15, 16, shape, device="cuda")]
print(max(speed(matrix.half()) for matrix in matrices))
"""


def one_run() -> dict[str, float]:
    start = time.perf_counter()
    done = subprocess.run([CUWHY, "test", "--gpu", "0", "--json"], capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode != 0 or (report := json.loads(done.stdout))["verdict"] != "ok":
        raise SystemExit(f"cuwhy test exited {done.returncode}:\n{done.stdout}{done.stderr}")
    (gpu,) = report["test"]["gpus"]
    figures = {"seconds": seconds, "passes": gpu["passes"], "watts": gpu["most_watts"]}
    figures["memory tested, %"] = 100 * gpu["memory_tested_bytes"] / gpu["memory_total_bytes"]
    for speed in gpu["speeds"]:
        figures[f"{speed['measure']}, G/s"] = speed["per_second"] / 1e9
        if "ceiling" in speed:
            figures[f"{speed['measure']}, % of rated"] = 100 * speed["per_second"] / speed["ceiling"]
    return figures


def main() -> None:
    cublas = float(subprocess.check_output([sys.executable, "-c", CUBLAS])) / 1e9
    print(f"cuBLAS FP16: {cublas:.0f} G/s", flush=True)
    runs = []
    for _ in range(int(sys.argv[1]) if sys.argv[1:] else 3):
        runs.append(one_run())
        runs[-1]["tensor, % of cuBLAS"] = 100 * runs[-1]["tensor, G/s"] / cublas
        print(f"run {len(runs)} passed in {runs[-1]['seconds']:.2f} s", flush=True)
    targets = {"memory_read, % of rated": 90, "memory_write, % of rated": 90, "tensor, % of cuBLAS": 75}
    for name in runs[0]:
        values = [run[name] for run in runs if name in run]
        line = f"{name}: {statistics.median(values):.1f} (from {min(values):.1f} to {max(values):.1f})"
        if name in targets:
            line += f"; target {targets[name]}, {'met' if min(values) >= targets[name] else 'MISSED'}"
        print(line)


if __name__ == "__main__":
    main()
