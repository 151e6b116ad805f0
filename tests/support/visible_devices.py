"""What cuInit returns for CUDA_VISIBLE_DEVICES with one GPU, as measured on driver 580, and the cause to name.

The simulator and a real GPU are held to the same rows. `{uuid}` has no GPU- prefix.
"""

WORKS = [
    " 0",
    "0 ",
    "00",
    "+0",
    "0abc",
    "0;1",
    "0,",
    "0,1",
    "0, 1",
    "0,-1",
    "GPU-{uuid}",
    "GPU-{uuid:.4}",
    "0,GPU-{uuid}",
    "GPU-{uuid},0",
]
EMPTY = ["", "-1"]
NO_DEVICE = ["1", ",0", "1,0", '"0"', "[0]", "all", "{uuid}", "gpu-{uuid}", " "]
TWICE = ["0,0", "GPU-{uuid},GPU-{uuid}"]

ROWS = (
    [(value, 0, None) for value in WORKS]
    + [(value, 100, "visible-devices-empty") for value in EMPTY]
    + [(value, 100, "visible-devices-invalid") for value in NO_DEVICE]
    + [("NoDevFiles", 100, "slurm-gpu-not-allocated")]
    + [(value, 101, "visible-devices-invalid") for value in TWICE]
)


def assert_row(check, value, code, cause):
    """The passive check must foresee, without the driver, what the full one sees."""
    full = check(CUDA_VISIBLE_DEVICES=value)
    passive = check("--passive", CUDA_VISIBLE_DEVICES=value)
    if cause is None:
        assert (full.code, full.problems, passive.code, passive.problems) == (0, [], 0, []), full
    else:
        full.only(cause, saying=f"cuInit returned {code}")
        passive.only(cause)
