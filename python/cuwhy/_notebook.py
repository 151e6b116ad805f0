"""`%load_ext cuwhy`: explains a cell's GPU error under its traceback."""

from __future__ import annotations

import gc
import re
import sys
import textwrap
import traceback
from typing import TYPE_CHECKING, Any

from cuwhy import Error, _holders, explain
from cuwhy._driver import are_gpus_usable
from cuwhy._program import OUT_OF_MEMORY

if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType

    from cuwhy.report import Finding

# After these, every CUDA call in the process fails.
STICKY = frozenset(
    {
        "device-assert",
        "illegal-memory-access",
        "launch-timeout",
        "ecc-uncorrectable",
        "nvlink-error",
        "gpu-fallen-off-bus",
        "gsp-timeout",
    }
)
# A process starts CUDA and loads each library only once, so it would not notice the fix.
SET_AT_START = (
    *("driver-", "compat-", "uvm-", "fabric-manager-", "visible-devices-", "library-missing", "library-version-"),
    *("cpu-only-", "extension-abi-", "arch-unsupported", "ptx-too-new", "fork-after-init"),
)
NOT_GPU = frozenset({"host-oom-killed", "shm-too-small", "port-in-use"})
WITH_VARIABLE = re.compile(r"(?m)(?<=^  )(\w+=\S+) COMMAND$")
FOR_THE_LAUNCH = re.compile(r"(?<=that launched the kernel:\n  )cuwhy run -- COMMAND")
# How process pools, torch.multiprocessing, Ray, data loaders and a child's output pass on another process's error.
REMOTE = re.compile(r"RemoteTraceback|ProcessRaisedException|RayTaskError|Traceback \(most recent call last\)")
TRACEBACK = "this error's traceback"


def describe(finding: Finding) -> str:
    doubt = "" if finding["confidence"] == "confirmed" else f" ({finding['confidence']})"
    lines = [f"cuwhy: {finding['severity']}[{finding['id']}]{doubt}: {finding['summary']}"]
    # What has a line is quoted from the traceback, just above.
    lines += [f"  {item['text']}" for item in finding["evidence"] if "line" not in item]
    owner = {"user": "you", "admin": "an administrator"}.get(finding["owner"], "the vendor")
    for label, steps in [(f"fix ({owner})", finding["fix"]), ("until then", finding.get("workaround", []))]:
        if steps:
            # A notebook's kernel is not started by hand, so a variable is the shorter way there.
            text = FOR_THE_LAUNCH.sub("CUDA_LAUNCH_BLOCKING=1 COMMAND", "\n".join(steps))
            text = WITH_VARIABLE.sub(r"in the first cell, after a restart: %env \1", text)
            text = text.replace("COMMAND", "ipython NOTEBOOK.ipynb")
            lines.append(f"  {label}: " + textwrap.indent(text, "    ").lstrip())
    return "\n".join(lines)


def frames_of(outermost: BaseException | None) -> Iterator[FrameType]:
    """Those of functions, along the whole chain and in every member of a group."""
    seen, waiting = set(), [outermost]
    while waiting:
        error = waiting.pop()
        if not isinstance(error, BaseException) or id(error) in seen:
            continue
        seen.add(id(error))
        yield from (frame for frame, _ in traceback.walk_tb(error.__traceback__) if frame.f_code.co_name[0] != "<")
        members = getattr(error, "exceptions", ())
        waiting += [error.__cause__ or error.__context__, *(members if isinstance(members, tuple) else ())]


def is_another_processes(error: Exception) -> bool:
    """For a sticky error. The driver knows best whether this process has one; without it, the text must tell."""
    is_usable = are_gpus_usable()
    return bool(REMOTE.search(f"{type(error)} {type(error.__cause__)} {error}")) if is_usable is None else is_usable


def memory_advice(shell: Any, error: BaseException) -> str:
    hidden = set(shell.user_ns_hidden) | {"_", "__", "___", "_oh", "Out"}
    outputs = shell.user_ns.get("_oh", {})
    hidden |= {f"_{number}" for number in outputs}
    roots = {name: value for name, value in shell.user_ns.items() if name not in hidden}
    variables = set(roots)
    roots.update({f"Out[{number}]": value for number, value in outputs.items()})
    own_frames = (frame for frame in frames_of(error) if not frame.f_globals.get("__name__", "").startswith("IPython"))
    roots[TRACEBACK] = [dict(frame.f_locals) for frame in own_frames]
    holders, is_whole = _holders.measure(roots, barred=[shell, shell.user_ns])
    if not holders:
        return "No variable or stored output that cuwhy can see holds GPU memory."
    shown = holders[:12]
    lines = ["These hold GPU memory in this notebook:", *_holders.table(shown, len(holders))]
    if not is_whole:
        lines.append("  There were too many objects to look at them all.")
    lines.append("To free what you no longer need, run this in a new cell:")
    if names := [holder.name for holder in shown if holder.name in variables]:
        lines.append(f"  del {', '.join(names)}  # keep only the names that you can do without")
    if any(holder.name.startswith("Out[") for holder in holders):
        lines.append("  %cuwhy_release out  # all stored outputs, the traceback's variables and the frameworks' caches")
    else:
        lines.append("  %cuwhy_release  # the traceback's variables and the frameworks' caches")
    return "\n".join(lines)


class Extension:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.first_sticky_cell: int | None = None

    def advice(self, findings: list[Finding], error: Exception, cell: int) -> list[str]:
        if self.first_sticky_cell and are_gpus_usable():  # the device has been reset
            self.first_sticky_cell = None
        if findings[0]["id"] in STICKY and is_another_processes(error):
            return [describe(finding) for finding in findings]
        # Libraries word a sticky error in ways of their own.
        may_follow = any(one["id"] in STICKY | {"cuda-error-unexplained"} for one in findings)
        if self.first_sticky_cell and may_follow:
            return [
                f"cuwhy: This cell is not at fault: the GPU has been unusable since cell [{self.first_sticky_cell}]. "
                "Only a restart of the notebook's kernel will help."
            ]
        cause = findings[0]["id"]
        parts = [describe(finding) for finding in findings]
        if cause in STICKY and findings[0]["confidence"] != "possible":
            self.first_sticky_cell = cell
            parts.append("Only a restart of the notebook's kernel will help: until then, every use of the GPU fails.")
        elif cause.startswith(SET_AT_START):
            parts.append("Restart the notebook's kernel after the fix, or it will not take effect.")
        elif cause in OUT_OF_MEMORY - {"allocation-size-absurd"}:
            parts.append(memory_advice(self.shell, error))
        return parts

    def after_cell(self, result: Any) -> None:
        error = getattr(result, "error_in_exec", None)
        if not isinstance(error, Exception):
            return
        try:
            report = explain(error)
        except Error as failure:
            print(f"cuwhy could not look at this error: {failure}", file=sys.stderr)
            return
        if findings := [one for one in report["findings"] if one["severity"] == "error" and one["id"] not in NOT_GPU]:
            print("\n\n".join(self.advice(findings, error, result.execution_count)), flush=True)

    def release(self, line: str) -> None:
        """Drops the last traceback's variables, with `out` the stored outputs too, and empties the GPU's caches."""
        if line.partition("#")[0].split() == ["out"]:
            # `%reset out` leaves a second reference to each, among the hidden names.
            for name in ["_", "__", "___", *(f"_{number}" for number in self.shell.user_ns.get("_oh", {}))]:
                self.shell.user_ns_hidden.pop(name, None)
            self.shell.displayhook.flush()
        for frame in frames_of(getattr(sys, "last_value", None)):
            try:
                frame.clear()
            except RuntimeError:  # it is still running
                continue
            len(frame.f_locals)  # before Python 3.13 this is a copy, which is renewed only when it is read
        gc.collect()
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()
        if cupy := sys.modules.get("cupy"):
            cupy.get_default_memory_pool().free_all_blocks()


def load(shell: Any) -> None:
    extension = Extension(shell)
    shell.events.register("post_run_cell", extension.after_cell)
    shell.register_magic_function(extension.release, magic_name="cuwhy_release")


def unload(shell: Any) -> None:
    extension = shell.magics_manager.magics["line"].pop("cuwhy_release").__self__
    shell.events.unregister("post_run_cell", extension.after_cell)
