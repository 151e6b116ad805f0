"""Which test each failure belongs to."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from cuwhy._program import OUT_OF_MEMORY

if TYPE_CHECKING:
    from cuwhy._testrun.folder import Failure

OWN_WAIT = re.compile(r"(?m)^(  noticed by +)cuCtxSynchronize .* in call_on_each_gpu.*")


class Start(NamedTuple):
    test: str
    arguments: str  # that select it, for a shell in the working folder
    time: float
    ignored: list[str] | None  # empty for all causes

    def ignores(self, cause: str) -> bool:
        return self.ignored is not None and (not self.ignored or cause in self.ignored)


class Teardown(NamedTuple):
    """Of a fixture that tests share. It runs within whichever test comes last, even one that does not use it."""

    fixture: str  # such as "the module's fixture `model`"
    began: float
    ended: float


class Charge(NamedTuple):
    """A finding against a test. Its fields are plain, to pass between xdist's processes."""

    test: str  # empty if none was running
    cause: str
    headline: str
    text: str
    fails: bool
    spreads: bool  # to later tests
    fixture: str  # in whose Teardown it happened, if any

    @property
    def harms_others(self) -> bool:
        return self.spreads or self.cause == "buffer-overrun"


class Account(NamedTuple):
    charges: list[Charge]
    victim_of: Charge | None
    child_broken_by: Charge | None = None  # a child has failed again, though perhaps not for the running test


def key_of(failure: Failure) -> str:
    return f"{failure['process']} {failure['time']!r}"


class Ledger:
    """For one process that runs tests, and the processes that those start."""

    def __init__(self, worker: str, pid: int) -> None:
        self.worker = worker
        self.pid = pid
        self.starts: list[Start] = []
        self.teardowns: list[Teardown] = []
        self.counts: dict[str, int] = {}
        self.poison: Charge | None = None  # the sticky error, once there is one
        self._charged: dict[tuple[str, str, str], Charge] = {}

    def start_before(self, time: float) -> Start | None:
        return next((start for start in reversed(self.starts) if start.time <= time), None)

    def account(self, failures: list[Failure], is_left_broken: bool = False) -> Account:
        """Of what has happened since the last account. No marker excuses a test that leaves the GPU unusable."""
        current = self.starts[-1] if self.starts else None
        charges, victim_of, child_broken_by = [], None, None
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
            origin = None if is_own else self._earlier_sticky(failure, failures, witness)
            if origin:
                breaker = self.start_before(origin["time"])
                child_broken_by, is_new = self._charge(breaker, breaker, origin)
                # As with this process, no marker excuses leaving it unusable.
                charges += [child_broken_by] if is_new and breaker and breaker.ignores(origin["id"]) else []
                continue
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
        return Account(charges, victim_of if is_victim else None, child_broken_by)

    def _earlier_sticky(self, failure: Failure, failures: list[Failure], witness: Start | None) -> Failure | None:
        """The error that this one repeats, if that left its process unusable before the witness began."""
        if not witness or not failure["is_sticky"] or witness.ignores(failure["id"]):
            return None
        same = (one for one in failures if (one["process"], one["code"]) == (failure["process"], failure["code"]))
        return next((one for one in same if 0 < one["time"] < witness.time), None)

    def _fixture_at(self, time: float, start: Start | None) -> str:
        around = (one for one in self.teardowns if start and start.time <= one.began <= time <= one.ended)
        return next((one.fixture for one in around), "")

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
            text = text.replace(" COMMAND", f" python -m pytest {guilty.arguments}")
        summary = failure["summary"]
        if fixture := self._fixture_at(failure["ended_at"] or failure["time"], guilty):
            summary = f"in the teardown of {fixture}: {summary}"
            text += f"The fault is in the teardown of {fixture}, which pytest runs as a part of this test.\n"
        if witness and witness is not guilty:
            blame = "" if fixture else "This test is to blame. "
            text += f"{blame}The error showed only later, in {witness.test}.\n"
        elif witness and 0 < failure["time"] < witness.time:
            summary = f"the same kind of error as in an earlier test, where {summary}"
            text = f"This test did the same as an earlier one. The lines and sizes below are of the first time.\n{text}"
        # A test may catch a lack of memory, or find that there is no GPU, and rightly pass.
        fails = failure["severity"] == "error" and failure["driver_started"] and cause not in OUT_OF_MEMORY
        spreads = failure["is_sticky"] or cause == "stale-handle"
        self._charged[key] = Charge(test, cause, f"{cause}: {summary}", text.rstrip(), fails, spreads, fixture)
        return self._charged[key], True
