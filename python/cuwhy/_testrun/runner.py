"""The hooks of a process that runs tests."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
from time import CLOCK_REALTIME, clock_gettime
from traceback import format_exception_only
from typing import TYPE_CHECKING, Any

import pytest

from cuwhy._driver import wait_for_gpus
from cuwhy._testrun import results
from cuwhy._testrun.ledger import Account, Charge, Ledger, Start, Teardown

if TYPE_CHECKING:
    from collections.abc import Iterator

    from cuwhy._testrun.folder import Folder

# CUDA's runtime and libraries may repeat a sticky error without asking the driver again.
GPU_ERROR = re.compile(r"CUDA (kernel )?error|CUDA_ERROR_|cudaError|CU[A-Z]+_(STATUS|[A-Z_]+_(FAILED|ERROR))|\[CUDA\]")


def is_gpu_error(error: BaseException | None) -> bool:
    # An assertion's text is the test's own, but it may have been raised over the real error, as by `pytest.raises`.
    if isinstance(error, AssertionError):
        return is_gpu_error(error.__context__)
    if isinstance(members := getattr(error, "exceptions", None), tuple):
        return all(map(is_gpu_error, members))
    return error is not None and bool(GPU_ERROR.search("".join(format_exception_only(type(error), error))))


def arguments_for(item: pytest.Item) -> str:
    _, colons, name = item.nodeid.partition("::")
    without_group = re.sub(r"@[^\]/:]*$", "", name)  # xdist's
    path = os.path.relpath(item.path, item.config.invocation_params.dir)
    is_docstring = type(item).__name__ == "DoctestItem" and item.path.suffix == ".py"
    return "--doctest-modules " * is_docstring + shlex.quote(path + colons + without_group)


def restore_ledger(folder: Folder, journal: str) -> Ledger:
    """As its process left it."""
    first, *rest = folder.entries(journal)
    ledger = Ledger(**first)
    for entry in rest:
        if isinstance(entry, list):
            ledger.starts.append(Start(*entry))
        elif "began" in entry:
            ledger.teardowns.append(Teardown(**entry))
        else:
            ledger.counts, ledger.poison = entry["counts"], entry["poison"] and Charge(*entry["poison"])
    return ledger


class Runner:
    def __init__(self, folder: Folder, worker: str) -> None:
        self.folder = folder
        self.ledger = Ledger(worker, os.getpid())
        self.journal = f"tests-{os.getpid()}"
        self.early: list[Charge] = []
        self.guilt: list[Charge] = []  # of the running test
        self.owed: list[Charge] = []  # from its last attempt, if it is being rerun
        self.has_reported = False  # for the running test
        self.is_left_broken = False
        self.excused_by: Charge | None = None  # the running test, or one of its subtests
        self.teardown_began: dict[object, float] = {}  # by fixture

    def account(self, output: str = "") -> Account:
        assertions = [line for line in output.splitlines(keepends=True) if ": block: [" in line]
        counts = dict(self.ledger.counts)
        # A test may have put a fake in place of the file system. What is missed now comes with the next answer.
        with contextlib.suppress(OSError):
            answer = self.folder.ask(self.ledger.worker, "".join(assertions[-4:]))
            account = self.ledger.account(answer["failures"], self.is_left_broken)
            if self.ledger.counts != counts:
                self.folder.append(self.journal, {"counts": self.ledger.counts, "poison": self.ledger.poison})
            return account
        return Account([], None)

    def wait(self) -> bool:
        return not self.ledger.poison and wait_for_gpus()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        if not self.ledger.starts:
            self.folder.append(self.journal, {"worker": self.ledger.worker, "pid": self.ledger.pid})
            self.wait()
            self.early = self.account().charges
        marks = list(item.iter_markers("cuwhy_ignore"))
        causes = [str(cause) for mark in marks for cause in mark.args] if all(mark.args for mark in marks) else []
        now = clock_gettime(CLOCK_REALTIME)
        self.ledger.starts.append(Start(item.nodeid, arguments_for(item), now, causes if marks else None))
        self.folder.append(self.journal, self.ledger.starts[-1])
        self.has_reported = self.is_left_broken = False
        self.guilt, self.excused_by = [], None
        yield
        if not self.has_reported:  # a fork ran it, as with pytest-forked
            self.ledger, self.early = restore_ledger(self.folder, self.journal), []

    def time_after_wait(self) -> float:
        self.wait()
        return clock_gettime(CLOCK_REALTIME)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        yield
        if fixturedef.scope != "function":
            # The last finalizer to be added is the first to run.
            fixturedef.addfinalizer(lambda: self.teardown_began.update({fixturedef: self.time_after_wait()}))

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if began := self.teardown_began.pop(fixturedef, None):
            name = f"the {fixturedef.scope}'s fixture `{fixturedef.argname}`"
            self.ledger.teardowns.append(Teardown(name, began, self.time_after_wait()))
            with contextlib.suppress(OSError):
                self.folder.append(self.journal, self.ledger.teardowns[-1]._asdict())

    # Innermost, so that a kernel's failed assertion is captured as this test's output.
    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        yield
        self.wait()

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Iterator[None]:
        yield
        self.is_left_broken = self.wait()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Iterator[None]:
        outcome: Any = yield
        report: pytest.TestReport = outcome.get_result()
        if report.when == "setup":
            self.owed, self.guilt = self.guilt, []
            if report.passed:
                return
        charges, victim_of, child_broken_by = self.account(report.capstderr)
        own, self.owed = self.owed + [charge for charge in charges if charge.test == report.nodeid], []
        self.guilt += [charge for charge in own if charge.fails]
        poison = self.ledger.poison
        has_gpu_error = report.failed and is_gpu_error(call.excinfo.value if call.excinfo else None)
        if poison and has_gpu_error and (poison.test != report.nodeid or self.has_reported):
            victim_of = poison
        if not victim_of and child_broken_by and report.failed:
            # A child's error reaches a test as text, so here an assertion's text counts too.
            if has_gpu_error or (call.excinfo and GPU_ERROR.search(call.excinfo.exconly())):
                victim_of = child_broken_by
            else:
                results.suspect(report, child_broken_by)
        if not victim_of and report.when == "call" and report.passed:
            victim_of = self.excused_by
        if any(charge.fails for charge in own):
            victim_of = None
        if victim_of and not victim_of.test:
            own, victim_of = [victim_of] if report.failed else [], None
        if victim_of and report.when == "teardown":
            # The test has its result already. If that is its own, an error of another kind must not be lost.
            if report.failed and (has_gpu_error or self.excused_by or self.guilt):
                report.outcome, report.longrepr = "passed", None
            elif report.failed:
                results.suspect(report, victim_of)
        elif victim_of and not (report.skipped and not hasattr(report, "wasxfail")):
            results.excuse(report, victim_of)
            self.excused_by = victim_of if victim_of.test != report.nodeid else None
        for charge in own:
            results.attach(report, charge)
        self.has_reported = True
        if charges or self.early:
            vars(report)["cuwhy_charges"] = [list(charge) for charge in self.early + charges]
            self.early = []
