"""The hooks of the process that reports: pytest's only one, or xdist's controller."""

from __future__ import annotations

import os
from collections import Counter
from contextlib import suppress
from time import sleep
from typing import TYPE_CHECKING, Any

import pytest

from cuwhy._testrun import results
from cuwhy._testrun.ledger import Charge, Ledger
from cuwhy._testrun.runner import restore_ledger

if TYPE_CHECKING:
    from collections.abc import Callable

    from cuwhy._testrun.folder import Answer, Folder


def wait_for_end(pid: int) -> None:
    """For at most five seconds. The child is left for xdist to reap."""
    with suppress(ChildProcessError):
        for _ in range(500):
            if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                return
            sleep(0.01)


class Reporter:
    def __init__(self, config: pytest.Config, folder: Folder, is_replay: bool = False) -> None:
        self.config = config
        self.folder = folder
        self.is_replay = is_replay
        self.reports: list[pytest.TestReport] = []
        self.results: dict[str, pytest.TestReport] = {}  # the report that gives each test's outcome
        self.charges: list[Charge] = []
        self.write_junit: Callable[..., object] | None = None
        self.gap = ""

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self.session = session
        # JUnit's plugin closes a test's entry for good, so it gets the reports only when no more can change.
        for hook in self.config.hook.pytest_runtest_logreport.get_hookimpls():
            if type(hook.plugin).__name__ == "LogXML":
                self.write_junit, hook.function = hook.function, lambda report: None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reports.append(report)
        if not self.is_replay:
            self.folder.append(
                "reports", self.config.hook.pytest_report_to_serializable(config=self.config, report=report)
            )
        if report.when != "teardown":
            self.results[report.nodeid] = report
        for charge in (Charge(*fields) for fields in getattr(report, "cuwhy_charges", [])):
            self.charges.append(charge)
            if charge.test != report.nodeid:
                self.amend(charge)

    def amend(self, charge: Charge) -> None:
        """For a test that has been reported already."""
        report = self.results.get(charge.test)
        if report is None:
            return
        had_failed = report.failed
        results.attach(report, charge)
        if had_failed or not report.failed:
            return
        plugins = self.config.pluginmanager
        if terminal := plugins.get_plugin("terminalreporter"):
            for listed in terminal.stats.values():
                listed[:] = [one for one in listed if one is not report]
            terminal.stats.setdefault("failed", []).append(report)
        # For the exit status, --maxfail and --last-failed.
        for plugin in filter(None, [self.session, plugins.get_plugin("lfplugin")]):
            plugin.pytest_runtest_logreport(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        is_victim = hasattr(report, "cuwhy_victim_of") and not results.is_subtest(report)
        return ("victim(s)", "v", ("VICTIM", {"yellow": True})) if is_victim else None

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        # A crashed worker's pipe closes while cuwhy still takes it for running, and so has no finding for it.
        for ledger in self.ledgers() if error else []:
            if ledger.worker == node.gateway.id:
                wait_for_end(ledger.pid)

    def ledgers(self) -> list[Ledger]:
        journals = sorted(self.folder.path.glob("tests-*"))
        # A worker that is just starting may not have written its first line.
        return [restore_ledger(self.folder, file.name) for file in journals if file.stat().st_size]

    def account_for_the_rest(self, answer: Answer) -> None:
        """What came after a process's last question, such as its crash."""
        ledgers = self.ledgers()
        others = {failure["worker"] for failure in answer["failures"]} - {ledger.worker for ledger in ledgers}
        for ledger in [*ledgers, *(Ledger(worker, 0) for worker in sorted(others))]:
            charges, victim_of, _ = ledger.account(answer["failures"])
            for charge in charges:
                if not any(known[:2] == charge[:2] and charge.cause == "stale-handle" for known in self.charges):
                    self.charges.append(charge)
                    self.amend(charge)
            last = self.results.get(ledger.starts[-1].test) if ledger.starts else None
            if victim_of and last and last.failed:
                results.attach(last, victim_of._replace(text=f"This test is a victim of {victim_of.test}."))
        if answer["lost"]:
            self.gap = "there were too many kinds of failure, or processes that could not be traced"

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        try:
            self.account_for_the_rest(self.folder.last_answer() if self.is_replay else self.folder.ask())
        except OSError as error:
            self.gap = str(error)
        if self.write_junit:
            for report in self.reports:
                self.write_junit(report)
        is_grave = any(charge.harms_others for charge in self.charges if not charge.test)
        if session.exitstatus == pytest.ExitCode.OK and (session.testsfailed or is_grave):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        (self.folder.path / "finished").touch()

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self.reports and not self.charges:
            return
        victims = Counter(getattr(report, "cuwhy_victim_of", None) for report in self.results.values())
        terminalreporter.write_sep("=", "cuwhy")
        write = terminalreporter.write_line
        for charge in self.charges:
            if not charge.test:
                write(f"Outside any test:\n{charge.text}\n")
                continue
            write(f"{charge.test}\n  {charge.headline}")
            if charge.spreads and (count := victims.pop(charge.test, 0)):
                advice = "Fix that fixture." if charge.fixture else "Fix it, or leave it out with --deselect."
                tests = "test is its victim" if count == 1 else "tests are its victims"
                write(f"  {count} later {tests}, and counted as skipped. {advice}")
        if self.gap:
            write(f"Some CUDA errors may have been missed: {self.gap}.")
        elif not self.charges:
            write("No CUDA error was found.")
