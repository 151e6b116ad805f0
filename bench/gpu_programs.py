"""`cuwhy check PATH` on the real PyTorch environment, against cuobjdump and against a check without it."""

import importlib.util
import os
import sys
from pathlib import Path

from timing import CUWHY, Command, medians, print_ratio


def main() -> None:
    torch = importlib.util.find_spec("torch")
    if torch is None or torch.origin is None:
        raise SystemExit("needs PyTorch")
    library = str(Path(torch.origin).parent / "lib" / "libtorch_cuda.so")
    judge = Command([CUWHY, "check", library, "--arch", "sm_90", "--driver", "580"])
    times = medians(
        {"libtorch_cuda.so": judge, "cuobjdump": Command(["cuobjdump", "-lelf", "-lptx", library])}, rounds=3
    )
    print_ratio(times, "libtorch_cuda.so", "cuobjdump", 1 / 50)

    none = {"VIRTUAL_ENV": "", "CONDA_PREFIX": "", "PATH": os.devnull}
    times = medians(
        {
            "none": Command([CUWHY], none),
            "active": Command([CUWHY], {**none, "PATH": str(Path(sys.executable).parent)}),
            "named": Command([CUWHY, "check", sys.executable], none),
        },
        rounds=5,
    )
    for way in ["active", "named"]:
        added = times[way] - times["none"]
        print(
            f"the {way} environment adds {added:.3f} s to a check of {times['none']:.3f} s; "
            f"target 0.5 s, {'met' if added < 0.5 else 'MISSED'}"
        )


if __name__ == "__main__":
    main()
