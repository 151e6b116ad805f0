"""Situations that both the release and this build are put in. tests/released has what the release said in each."""

import json
import shutil

from support.node import Gpu
from support.outcome import PROJECT

FOLDER = PROJECT / "tests" / "released"
JOB = {"SLURM_JOB_ID": "7", "SLURM_JOB_UID": "0", "SLURM_JOB_GPUS": "0", "CUDA_VISIBLE_DEVICES": "0"}
CONTAINER = "5" * 64
POD = f"0::/kubepods/burstable/pod12345678-1234-1234-1234-123456789abc/{CONTAINER}"


def stored(name):
    return json.loads((FOLDER / name).read_text())


def xid(number, text="Ch 00000008"):
    return f"NVRM: Xid (PCI:0000:1a:00): {number}, {text}"


def furnish(node):
    """Two sound GPUs, and the stored files in the working folder, so that no output names a path of the checkout."""
    node.healthy(Gpu(0), Gpu(1))
    for name in ["logs", "snapshots"]:
        shutil.copytree(FOLDER / name, node.path("/work") / name)
    shutil.copy(FOLDER / "settings.toml", node.path("/work"))
    return node


# Machines. Each takes a furnished node, and may return variables for the command.


def healthy(node):
    pass


def stub(node):
    return {"LD_LIBRARY_PATH": node.install_stubs()}


def duplicate_copies(node):
    node.install_copies("/opt/gpu")
    return {"LD_LIBRARY_PATH": "/opt/gpu"}


def ecc(node):
    node.gpus[0].health = {"uncorrected": 2}
    node.remove("/dev/kmsg")


def off_the_bus(node):
    node.log(xid(79, "GPU has fallen off the bus."))
    node.fault("nvmlDeviceGetHandleByIndex.0", 15)
    node.fault("cuInit", 999)


def throttled(node):
    node.gpus[0].health = {"clocks": 0x40}


def unanswered(node):
    node.fault("milliwatts.1", "segv")


MACHINES = {one.__name__: one for one in [healthy, stub, duplicate_copies, ecc, off_the_bus, throttled]}

# The machine and the arguments of each stored output. Each prints JSON, `run` on standard error.
OUTPUTS = {
    **{f"check-{name}": (machine, "check --json") for name, machine in MACHINES.items()},
    "check-ignored": (throttled, "check --json --ignore gpu-throttled"),
    "explain-one": (healthy, "explain --json logs/assert.log"),
    "explain-several": (healthy, "explain --json logs/memory.log logs/kernel.log"),
    "run-healthy": (healthy, "run --json --guard -- /opt/bin/holder context allocate exit"),
    "run-stale": (lambda node: {"RANK": "3"}, "run --json -- /opt/bin/linked stale"),
    "run-stub": (stub, "run --json -- /opt/bin/holder context exit"),
    "fix-set": (duplicate_copies, "fix --json"),
    "fix-unset": (stub, "fix --json"),
    "fix-stuck": (off_the_bus, "fix --json"),
    "compare-pair": (healthy, "compare --json snapshots/healthy.json snapshots/stub.json"),
    "compare-fleet": (healthy, "compare --json snapshots"),
    "causes": (healthy, "causes --json"),
}


def output(node, name):
    """The exit code and the JSON."""
    machine, arguments = OUTPUTS[name]
    outcome = node.cuwhy(*arguments.split(), **machine(furnish(node)) or {})
    text = outcome.err if arguments.startswith("run") else outcome.out
    assert "{" in text, outcome
    return outcome.code, json.loads(text[text.index("{") :])


def hook(site, point, settings, **env):
    """The exit code and the event that was logged last."""
    site.node.write("/etc/cuwhy.toml", settings)
    job = {} if point == "health" else JOB
    outcome = site.cuwhy("hook", f"slurm-{point}", SLURMD_NODENAME="n1", **job | env)
    return outcome.code, site.logged()[-1]


def drained(site, reason):
    site.fake_slurm(scontrol=f"   State=IDLE+DRAIN ThreadsPerCore=1\n   Reason={reason} [root@2026-01-05T09:00:00]")


def holder_outputs(site):
    """As `output`, by name, for what needs live processes: `who`, `reap`, and the events in the system log."""
    site.node.healthy(Gpu(0), Gpu(1))
    site.fake_slurm(squeue="8 0 RUNNING")
    site.node.write("/etc/slurm/gres.conf", "Name=gpu File=/dev/nvidia[0-1]\n")
    site.start("context", "fork", "exit", **JOB)
    site.start("context", "fork", cgroup=POD, CUDA_VISIBLE_DEVICES="1")
    site.start("context", **JOB | {"SLURM_JOB_ID": "8"})
    found = {"hook-watching": hook(site, "epilog", "")}
    for name, arguments in {"who": "who", "reap-plan": f"reap --container {CONTAINER}", "reap": "reap --yes"}.items():
        outcome = site.cuwhy(*arguments.split(), "--json")
        found[name] = outcome.code, outcome.report
    found["reap-signal"] = found["reap"][0], site.logged()[0]
    site.start("context", "fork", "exit", **JOB)
    found["hook-reaping"] = hook(site, "epilog", '[slurm]\nreap = "job"')
    drained(site, "cuwhy: gpu-memory-leaked")
    found["hook-resuming"] = hook(site, "health", "[slurm]\nresume = true")
    site.fake_slurm(scontrol=None)
    ecc(site.node)
    found["hook-draining"] = hook(site, "prolog", "[slurm]\ndrain = true")
    return found


def invoke(node, arguments):
    """What a script can rely on in one use of the command line."""
    before = set(node.path("/work").iterdir())
    outcome = node.cuwhy(*arguments.split())
    written = set(node.path("/work").iterdir()) - before
    for path in written:
        path.unlink()
    seen = {"exit": outcome.code, "writes": sorted(path.name for path in written if path.stem != "core")}
    seen["json"] = (outcome.err if arguments.startswith("run") else outcome.out).startswith("{")
    if arguments.startswith("hook"):  # which exits 0 on wrong usage too
        seen["complains"] = outcome.err != ""
    return seen


def furnish_alone(node):
    """With no other process in sight, so that `reap --yes` finds none."""
    node.own_pid_namespace = True
    return furnish(node)


def exit_codes(node, machine):
    """Of `check`, in each format that has its own."""
    env = machine(furnish(node)) or {}
    passive = ["--passive"] if machine is unanswered else []
    return {name: node.cuwhy("--format", name, *passive, **env).code for name in ["text", "nagios", "npd"]}


VERDICTS = {"ok": healthy, "warning": throttled, "error": stub, "unknown": unanswered}


def metrics(node):
    ecc(furnish(node))
    return node.cuwhy("--format", "prometheus").out


def leaked(site):
    site.node.gpus[0].ownerless_mib = 4096
    site.hide_unreadable_processes()


def prohibited(site):
    site.node.gpus[0].compute_mode = 2


def logging(line):
    def fault(site):
        site.node.log(line)
        site.node.gpus[0].health = {"recovery": 1}  # or the driver would be saying that the GPU has recovered

    return fault


# Faults on a node with two sound GPUs, by the cause for which the release drains it. `drain = true` covers all but the
# last, whose reason names no GPU.
DRAINS = {
    "gpu-memory-orphaned": lambda site: site.start("context", "fork", "exit"),
    "gpu-memory-leaked": leaked,
    "gpu-exclusive-busy": prohibited,
    "gpu-fallen-off-bus": lambda site: off_the_bus(site.node),
    "row-remap-failure": lambda site: site.node.gpus[0].health.update(remap_failed=1),
    "ecc-uncorrectable": lambda site: site.node.gpus[0].health.update(uncorrected=1),
    "gsp-timeout": logging(xid(119, "pid=9, name=nvidia-smi, Timeout waiting for RPC from GSP!")),
    "nvlink-error": logging(xid(74)),
    "gpu-reset-required": lambda site: site.node.gpus[0].health.update(recovery=1),
    "driver-version-mismatch": lambda site: site.node.load_module("570.86.10"),
}
