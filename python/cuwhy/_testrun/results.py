"""Changes to pytest's reports."""

from __future__ import annotations

from typing import TYPE_CHECKING

from _pytest._code.code import ReprEntryNative, ReprExceptionInfo, ReprFileLocation, ReprTraceback

if TYPE_CHECKING:
    import pytest

    from cuwhy._testrun.ledger import Charge


def is_subtest(report: pytest.TestReport) -> bool:
    """pytest 9 and the older pytest-subtests spell it differently."""
    return type(report).__name__.lower() == "subtestreport"


def fail(report: pytest.TestReport, headline: str, text: str) -> None:
    """The headline is what the short summary and JUnit's `message` show."""
    path, line, _ = report.location
    report.outcome = "failed"
    report.longrepr = ReprExceptionInfo(
        reprtraceback=ReprTraceback([ReprEntryNative([text + "\n"])], extraline=None, style="native"),
        reprcrash=ReprFileLocation(path, (line or 0) + 1, headline),
    )
    vars(report).pop("wasxfail", None)
    vars(report).pop("cuwhy_victim_of", None)


def attach(report: pytest.TestReport, charge: Charge) -> None:
    if report.failed:
        if hasattr(report.longrepr, "addsection"):
            report.longrepr.addsection("cuwhy", charge.text)
        else:
            report.longrepr = f"{report.longrepr}\n\n{charge.text}"
    # A test that is expected to fail may do so, but may not take the others with it.
    elif charge.fails and (not hasattr(report, "wasxfail") or charge.harms_others):
        fail(report, charge.headline, charge.text)
    else:
        report.sections.append(("cuwhy", charge.text))


def suspect(report: pytest.TestReport, charge: Charge) -> None:
    """For a failure that may follow from the charge, or may be the test's own."""
    text = f"This may follow from the {charge.cause} in {charge.test or 'the collection'}. Fix that first."
    attach(report, charge._replace(text=text))


def excuse(report: pytest.TestReport, charge: Charge) -> None:
    """Its result says nothing of the test, so it counts as skipped."""
    path, line, _ = report.location
    report.outcome = "skipped"
    report.longrepr = (path, (line or 0) + 1, f"victim of {charge.test} ({charge.cause})")
    vars(report).pop("wasxfail", None)
    vars(report)["cuwhy_victim_of"] = charge.test
