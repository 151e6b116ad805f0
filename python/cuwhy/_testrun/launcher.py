"""The tracer must be in a process from its start, so pytest starts itself again under `cuwhy run`."""

from __future__ import annotations

import ctypes
import functools
import os
import signal
import subprocess
import sys
import tempfile
import threading
from types import ModuleType
from typing import TYPE_CHECKING

import pytest

from cuwhy._program import Error, program
from cuwhy._testrun import results
from cuwhy._testrun.folder import Folder
from cuwhy._testrun.reporter import Reporter
from cuwhy._testrun.runner import Runner, restore_ledger

if TYPE_CHECKING:
    from collections.abc import Sequence

FOLDER = "CUWHY_PYTEST"
PR_SET_PDEATHSIG = 1


def is_inside() -> bool:
    """A pytest that one of the tests starts is not."""
    if FOLDER not in os.environ:
        return False
    return "PYTEST_XDIST_WORKER" in os.environ or Folder(os.environ[FOLDER]).last_answer()["pid"] == os.getppid()


def prepare(config: pytest.Config, args: list[str]) -> None:
    """Keeps the outer pytest from loading the project's conftest.py files, which may well start CUDA."""
    options = config.known_args_namespace
    if is_inside() or options.help or options.version or getattr(options, "collectonly", False):
        return
    config.pluginmanager.register(Launcher(config))
    options.noconftest = True
    options.cov_source = []
    args[:] = ["--noconftest"]


def join(config: pytest.Config) -> None:
    worker = getattr(config, "workerinput", {}).get("workerid", "")
    if not is_inside():
        return
    folder = Folder(os.environ[FOLDER])
    config.pluginmanager.register(Runner(folder, worker))
    if worker:
        del os.environ[FOLDER]  # or a pytest that a test starts would take itself for this worker
    else:
        config.pluginmanager.register(Reporter(config, folder))


def wait_for(command: Sequence[str], variables: dict[str, str]) -> int:
    # If this pytest is killed outright, the tests must not stay behind and hold the GPU.
    end_with_parent = functools.partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, signal.SIGTERM)
    with subprocess.Popen(command, env=variables, close_fds=False, preexec_fn=end_with_parent) as child:

        def relay(number: int, _: object) -> None:
            if number != signal.SIGINT:  # Ctrl-C reaches the child by itself
                child.send_signal(number)

        is_main = threading.current_thread() is threading.main_thread()
        numbers = [signal.SIGTERM, signal.SIGHUP, signal.SIGINT] if is_main else []
        earlier = {number: signal.signal(number, relay) for number in numbers}
        try:
            return child.wait()
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)


def callers_plugins(config: pytest.Config) -> list[str]:
    """As options, for those given to `pytest.main`."""
    options = []
    for plugin in config.invocation_params.plugins or []:
        if not isinstance(plugin, (str, ModuleType)):
            raise pytest.UsageError(
                f"--cuwhy starts pytest again in a new process, and cannot take the plugin {plugin!r} there. "
                "Put the plugin in a module, and give pytest.main that module's name."
            )
        options += ["-p", plugin if isinstance(plugin, str) else plugin.__name__]
    return options


def entry_point() -> list[str]:
    """What starts pytest with the module path that this one has. Each way of starting it gives another."""
    if os.path.basename(sys.argv[0]) in ("pytest", "py.test", "pytest-3"):
        return [sys.argv[0]]
    if getattr(sys.modules["__main__"], "__package__", None) == "pytest":
        return ["-m", "pytest"]
    folders = [os.fspath(folder) for folder in sys.path]
    return ["-c", f"import sys; sys.path[:] = {folders!r}; import pytest; sys.exit(pytest.main())"]


class Launcher:
    """In the outer pytest. It reports in place of an inner one that has crashed, and otherwise does nothing."""

    def __init__(self, config: pytest.Config) -> None:
        self.options = vars(config.known_args_namespace).copy()
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_XDIST_W")}
        self.status = 0

    def command(self, config: pytest.Config) -> list[str]:
        mode = [] if self.options["cuwhy"] == "plain" else ["--" + self.options["cuwhy"]]
        return [
            *[program(), "run", "--no-read-output", "--answer-in", str(self.folder.path), *mode],
            *config.getini("cuwhy_options"),
            *["--", sys.executable, *subprocess._args_from_interpreter_flags()],  # type: ignore[attr-defined]
            *entry_point(),
            *callers_plugins(config),
            *map(str, config.invocation_params.args),
        ]

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> int | None:
        temporary = tempfile.TemporaryDirectory(prefix="cuwhy-pytest-")
        config.add_cleanup(temporary.cleanup)
        self.folder = Folder(temporary.name)
        if capture := config.pluginmanager.get_plugin("capturemanager"):
            capture.stop_global_capturing()
        try:
            self.status = wait_for(self.command(config), {**self.variables, FOLDER: temporary.name})
        except (Error, OSError) as error:
            raise pytest.UsageError(f"--cuwhy: {error}") from None
        has_begun = any(self.folder.path.glob("tests-*"))
        if (self.folder.path / "finished").exists() or not has_begun or self.status == -signal.SIGTERM:
            if not has_begun and self.status < 0:
                print(*(failure["text"] for failure in self.folder.last_answer()["failures"]), file=sys.stderr)
            return self.status if self.status >= 0 else 128 - self.status
        if capture:
            capture.start_global_capturing()
            capture.suspend_global_capture()
        for name in ["xmlpath", "junitprefix", "reportchars", "tbstyle", "color"]:
            if name in self.options:
                setattr(config.option, name, self.options[name])
        config.option.verbose = -1
        # The settings that a conftest.py adds are unknown here, and the inner pytest has checked them.
        config._validate_config_options = lambda: None
        config.pluginmanager.register(Reporter(config, self.folder, is_replay=True))
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> bool:
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        config, hook = session.config, session.config.hook
        how = f"was killed by {signal.Signals(-self.status).name}" if self.status < 0 else f"exited {self.status}"
        print(f"\ncuwhy: pytest {how} before its end. These are the results up to then:")
        entries = self.folder.entries("reports")
        reports = [hook.pytest_report_from_serializable(config=config, data=entry) for entry in entries]
        ended = {report.nodeid for report in reports if report.when == "teardown"}
        for journal in self.folder.path.glob("tests-*"):
            for start in restore_ledger(self.folder, journal.name).starts[-1:]:
                if start.test not in ended:
                    reports += unfinished(start.test, f"pytest {how} during this test", reports)
        session.testscollected = len({report.nodeid for report in reports})
        for report in reports:
            hook.pytest_runtest_logreport(report=report)
        session.testsfailed = session.testsfailed or 1
        return True


def unfinished(test: str, message: str, reports: list[pytest.TestReport]) -> list[pytest.TestReport]:
    """The reports that it lacks."""
    location = (test.partition("::")[0], None, test.partition("::")[2])
    was_called = any(report.nodeid == test and report.when == "call" for report in reports)
    phases = ["teardown"] if was_called else ["call", "teardown"]
    missing = [pytest.TestReport(test, location, {}, "passed", None, phase) for phase in phases]
    results.fail(missing[0], message, message)
    return missing
