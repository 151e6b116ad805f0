"""Gives each target real inputs to start from. A run is short and seeded, unless FUZZ_SECONDS makes it a search."""

import gzip
import json
import os
import re
import struct
import sys
from pathlib import Path

import pytest
from support import ranks
from support.binaries import build, fatbin, runpath
from support.core_dumps import assemble, core_dump
from support.hung_jobs import Call, Job, as_2_2, as_json, as_pickle
from support.node import RELEASE
from support.outcome import BUILD, PROJECT, cuwhy, run
from support.tracing import scenario

CODE = fatbin("sm_80", "sm_90a", "compute_90/8.4") + fatbin("sm_100f")


def elf(request):
    folder = request.getfixturevalue("tmp_path")
    small = ["-nostdlib", "-Wl,-z,noseparate-code,-z,max-page-size=64,-z,common-page-size=64,--hash-style=both"]
    library = build(folder / "liba.so", "void kernel() {}", *small, code=CODE, version="V1")
    user = build(folder / "libb.so", "void f() { kernel(); }", *small, runpath("$ORIGIN"), needs=[library])
    return [file.read_bytes() for file in (library, user, build(folder / "app", program=True))]


def loader_cache(request):
    node = request.getfixturevalue("node").install_driver("/opt/gpu")
    node.install_driver("/opt/gpu/glibc-hwcaps/x86-64-v2")
    caches = []
    for layout in ["new", "compat"]:
        node.ldconfig("/opt/gpu", layout=layout)
        caches.append(node.path("/etc/ld.so.cache").read_bytes())
    return caches


def procfs(_request):
    pci = "/sys/bus/pci/devices/0000:1a:00.0"
    files = {
        "/proc/self/stat": Path("/proc/self/stat").read_text(),
        "/proc/self/cgroup": f"0::/system.slice/slurmstepd.scope/job_7/step_0\n3:devices:/docker/{'ab' * 32}\n",
        "/etc/slurm/slurm.conf": 'Include gres.conf\nNodeName=gpu[016-018] \\\n Gres="gpu:h100:4,shard:8"\n',
        "/etc/slurm/gres.conf": "AutoDetect=off\nNodeName=gpu[016-018] Name=gpu File=/dev/nvidia[0-3]\n",
        "/proc/driver/nvidia/version": f"NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  {RELEASE}  Build\n",
        "/proc/devices": "Character devices:\n195 nvidia\n511 nvidia-uvm\n",
        "/proc/uptime": "100.5 3.0\n",
        "/proc/net/dev": "Inter-|\n face |\n  eth0: 1 2 3\n",
        "/etc/os-release": 'PRETTY_NAME="Ubuntu"\nID=ubuntu\n',
        "/dev/kmsg": "4,1,9000000,-;NVRM: Xid (PCI:0000:1a:00): 79, pid=7, name=a, GPU has fallen off the bus.\n"
        "4,2,9000001,-;nvidia-nvswitch0: SXid (PCI:0000:c1:00.0): 20034, Fatal, Link 30 LTSSM Fault Up\n",
        f"{pci}/vendor": "0x10de\n",
        f"{pci}/class": "0x030200\n",
        f"{pci}/device": "0x2330\n",
    }
    return ["".join(f"--- {name}\n{text}" for name, text in files.items()).encode()]


def live_report(folder):
    with ranks.Job([sys.executable, "-B", ranks.CPU_PROGRAM, "lock", "3"], folder / "log", 3) as job:
        return job.wait_until_warm().hang("--json", "--seconds", "0.3").out.encode()


def log(request):
    logs = [path.read_bytes() for path in sorted((PROJECT / "tests" / "logs").glob("*.log"))[::4]]
    report = cuwhy("--json", "--from", PROJECT / "examples" / "duplicate-copies.json").out
    reports = [report.encode(), live_report(request.getfixturevalue("tmp_path"))]
    return [*logs, gzip.compress(logs[0], mtime=0), logs[1].decode().encode("utf-16"), *reports]


def dump(_request):
    real = PROJECT / "tests" / "logs" / "hangs"
    jobs = [[path.read_bytes() for path in sorted(real.glob(f"{kind}/comm*"))] for kind in ["stuck", "size", "kernel"]]
    ring = Job(3, lambda rank: [Call(), Call("recv", "1", peer=(rank + 1) % 3)], {"1": [2, 1, 0]})
    jobs += [[encode(ring.dump(rank)) for rank in range(3)] for encode in [as_pickle, as_json, as_2_2]]
    stack = 'Process {0}: python\nPython v3.12\nThread 1 (idle): "MainThread"\n    step (train.py:{0})\n'
    jobs += [
        [path.read_bytes(), *(stack.format(line).encode() for line in [7, 7, 1491])] for path in real.glob("ras/*")
    ]
    return sorted(b"<next>".join(files) for files in jobs)


def rules(_request):
    return [(PROJECT / "rules" / name).read_bytes() for name in ["out-of-memory.toml", "gromacs.toml", "wsl.toml"]]


def snapshot(_request):
    paths = [*PROJECT.glob("examples/*.json"), *PROJECT.glob("tests/snapshots/*.json")]
    return [json.dumps(json.loads(path.read_text())).encode() for path in sorted(paths)]


def trace_record(request):
    tracer = request.getfixturevalue("simulated")
    seeds = []
    for name in ["healthy", "overrun", "stale stream", "fault", "exhaust", "launch_with 0"]:
        command = ["sh", "-c", '"$@" & until ln "$CUWHY_TRACE"/record-* kept 2>/dev/null; do :; done; wait', "sh"]
        tracer([*command, *scenario(*name.split())], "--guard", TMPDIR=str(tracer.folder))
        record = (tracer.folder / "kept").read_bytes()
        (tracer.folder / "kept").unlink()
        runs = re.finditer(rb"[^\0](?:.{0,7}[^\0]){0,30}", record, re.S)
        seeds.append(b"".join(struct.pack("<IB", one.start(), len(one[0])) + one[0] for one in runs))
    return seeds


def core_dumps(request):
    cubin = assemble(request.getfixturevalue("tmp_path"), "kernel")
    return [core_dump(cubin, "read", [1 << 40, 0], overwrites=1), core_dump(cubin, "write")]


def settings(_request):
    return [(PROJECT / "deploy" / "slurm" / "cuwhy.toml").read_bytes(), b"gpu[001-003,7]-ib,login1"]


# With the number of runs, which take a few seconds.
TARGETS = {
    "elf": (elf, 20_000),
    "fatbin": (lambda _request: [CODE], 50_000),
    "loader_cache": (loader_cache, 50_000),
    "procfs": (procfs, 1_000),
    "log": (log, 200),
    "dump": (dump, 1_000),
    "rules": (rules, 3_000),
    "snapshot": (snapshot, 200),
    "trace_record": (trace_record, 2_000),
    "core_dump": (core_dumps, 20_000),
    "settings": (settings, 10_000),
}


def test_every_target_is_run():
    assert sorted(TARGETS) == sorted(path.stem for path in (Path(__file__).parent / "targets").iterdir())


@pytest.mark.parametrize("name", TARGETS)
def test_target(name, request, tmp_path):
    program = BUILD / "bin" / f"fuzz_{name}"
    if not program.exists():
        pytest.skip("needs libFuzzer: run `make fuzz`")
    make_seeds, runs = TARGETS[name]
    seeds = tmp_path / "seeds"
    seeds.mkdir()
    for number, seed in enumerate(make_seeds(request)):
        (seeds / str(number)).write_bytes(seed)
    kept = BUILD / "fuzz" / name
    kept.mkdir(parents=True, exist_ok=True)
    seconds = os.environ.get("FUZZ_SECONDS")
    extent = [f"-max_total_time={seconds}", kept] if seconds else ["-seed=1", f"-runs={runs}"]
    outcome = run([program, "-timeout=60", f"-artifact_prefix={kept}-", *extent, seeds], cwd=tmp_path, timeout=None)
    assert outcome.code == 0, outcome.err[-6000:]
    print(re.findall(r"^#\d+\s+DONE.*", outcome.err, re.M)[-1])
