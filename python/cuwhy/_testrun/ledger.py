"""Which test each failure belongs to."""

from __future__ import annotations

import re
import shlex
from typing import TYPE_CHECKING, NamedTuple

from cuwhy._program import OUT_OF_MEMORY

if TYPE_CHECKING:
    from cuwhy._testrun.folder import Failure

OWN_WAIT = re.compile(r"(?m)^(  noticed by +)cuCtxSynchronize .* in wait_for_gpus.*")


class Start(NamedTuple):
    test: str
    argument: str  # that selects it, from the working folder
    time: float
    ignored: list[str] | None  # empty for all causes

    def ignores(self, cause: str) -> bool:
        return self.ignored is not None and (not self.ignored or cause in self.ignored)


class Charge(NamedTuple):
    """A finding against a test. Its fields are plain, to pass between xdist's processes."""

    test: str  # empty if none was running
    cause: str
    headline: str
    text: str
    fails: bool
    spreads: bool  # to later tests


class Account(NamedTuple):
    charges: list[Charge]
    victim_of: Charge | None


def key_of(failure: Failure) -> str:
    return f"{failure['process']} {failure['time']!r}"


class Ledger:
    """For one process that runs tests, and the processes that those start."""

    def __init__(self, worker: str, pid: int) -> None:
        self.worker = worker
        self.pid = pid
        self.starts: list[Start] = []
        self.counts: dict[str, int] = {}
        self.poison: Charge | None = None  # the sticky error, once there is one
        self._charged: dict[tuple[str, str, str], Charge] = {}

    def start_before(self, time: float) -> Start | None:
        return next((start for start in reversed(self.starts) if start.time <= time), None)

    def account(self, failures: list[Failure], is_left_broken: bool = False) -> Account:
        """Of what has happened since the last account. No marker excuses a test that leaves the GPU unusable."""
        current = self.starts[-1] if self.starts else None
        charges, victim_of = [], None
        for failure in failures:
            before = self.counts.get(key_of(failure), 0)
            if failure["worker"] != self.worker or failure["count"] <= before:
                continue
            self.counts[key_of(failure)] = failure["count"]
            is_own = failure["process"] == self.pid
            if self.poison and is_own and (failure["is_sticky"] or failure["id"] != "buffer-overrun"):
                victim_of = self.poison
                continue
            # Only the first time is known. A child's failure can be heard of late.
            witness = (self.start_before(failure["time"]) if not before else None) or current
            guilty = self.start_before(failure["ended_at"]) or witness
            is_poison = is_own and failure["is_sticky"]
            if guilty and guilty.ignores(failure["id"]) and not (is_poison and is_left_broken):
                continue
            charge, is_new = self._charge(guilty, witness, failure)
            charges += [charge] if is_new else []
            if charge.fails and witness is current and guilty is not current:
                victim_of = charge
            if is_poison:
                self.poison = charge
        is_victim = victim_of and current and victim_of.test != current.test
        return Account(charges, victim_of if is_victim else None)

    def _charge(self, guilty: Start | None, witness: Start | None, failure: Failure) -> tuple[Charge, bool]:
        test, cause = guilty.test if guilty else "", failure["id"]
        # One reset is one mistake, however many objects it took.
        key = (test, cause, "" if failure["ended_at"] else failure["summary"])
        if key in self._charged:
            return self._charged[key], False
        text = failure["text"].replace(f"  first on: pid {self.pid}\n", "")
        text = OWN_WAIT.sub(r"\1the plugin's wait for the GPU, at the end of the test", text)
        if self.worker:
            text = re.sub(r", from <string>:\d+ in <module>", "", text)  # how xdist starts its workers
        if guilty:
            without_group = re.sub(r"@[^\]/:]*$", "", guilty.argument)
            text = text.replace(" COMMAND", f" python -m pytest {shlex.quote(without_group)}")
        if witness and witness is not guilty:
            text += f"This test is to blame. The error showed only later, in {witness.test}.\n"
        elif witness and 0 < failure["time"] < witness.time:
            text += "This test did the same as an earlier one. The lines and sizes above are of the first time.\n"
        # A test may catch a lack of memory, or find that there is no GPU, and rightly pass.
        fails = failure["severity"] == "error" and failure["driver_started"] and cause not in OUT_OF_MEMORY
        spreads = failure["is_sticky"] or cause == "stale-handle"
        self._charged[key] = Charge(test, cause, f"{cause}: {failure['summary']}", text.rstrip(), fails, spreads)
        return self._charged[key], True
