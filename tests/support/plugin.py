"""Running test suites under `pytest --cuwhy`, with the simulator or a real GPU."""

import sys
import textwrap
from xml.etree import ElementTree

import pytest
from support.outcome import CUWHY, PROJECT, run
from support.tracing import PROGRAMS

PACKAGE = {"PYTHONPATH": f"{PROJECT / 'python'}:{PROGRAMS}", "CUWHY_PROGRAM": str(CUWHY)}
PRELUDE = """
import subprocess, sys
import driver as cuda
import pytest

@pytest.fixture(scope="session")
def gpu():
    cuda.start()
    cuda.fill, cuda.innocent, _, cuda.insist = cuda.kernels()
    cuda.stream = cuda.new_stream()

def use():
    assert (cuda.launch(cuda.innocent), cuda.wait()) == (0, 0)
"""
XDIST = ["-p", "xdist.plugin", "-n", "2"]


def run_suite(tracer, source, *options, prelude=PRELUDE, **env):
    """Its outcome, with `tests`: each one's result and text in the JUnit file."""
    if "-n" in options:
        pytest.importorskip("xdist")
    (tracer.folder / "test_it.py").write_text(prelude + textwrap.dedent(source))
    (tracer.folder / "pytest.ini").touch()
    junit = tracer.folder / "junit.xml"
    junit.unlink(missing_ok=True)
    variables = {**tracer.env, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **env, **PACKAGE}
    variables["PYTHONPATH"] += ":" + tracer.env.get("PYTHONPATH", "")
    command = [sys.executable, "-m", "pytest", "-p", "cuwhy.pytest_plugin", f"--junitxml={junit}", *options]
    outcome = run([*command, "test_it.py"], env=variables, cwd=tracer.folder)
    outcome.tests, outcome.texts = {}, {}
    for case in ElementTree.parse(junit).iterfind(".//testcase[@name]") if junit.exists() else []:
        name = case.get("name").removeprefix("test_").partition("@")[0]
        assert name not in outcome.tests, outcome
        outcome.tests[name] = case[0].tag if len(case) else "passed"
        outcome.texts[name] = f"{case[0].get('message')}\n{case[0].text}" if len(case) else ""
    return outcome


class GuiltyTests:
    """With a `traced` fixture."""

    RESET = """
        def test_before(gpu): use()
        def test_resets(gpu): cuda.reset()
        def test_between(): pass
        def test_after(gpu): use()
        """
    ASSERT = """
        def test_before(gpu): use()
        def test_asserts(gpu): cuda.launch(cuda.insist)
        @pytest.mark.parametrize("n", range(3))
        def test_later(gpu, n): use()
        def test_on_the_cpu(): pass
        def test_wrong_by_itself(): assert 1 == 2
        """

    def test_a_reset_fails_the_test_that_had_passed(self, traced):
        outcome = run_suite(traced, self.RESET, "--cuwhy")
        expected = {"before": "passed", "resets": "failure", "between": "passed", "after": "skipped"}
        assert (outcome.code, outcome.tests) == (1, expected), outcome
        assert outcome.texts["resets"].startswith("stale-handle: ")
        assert "only later, in test_it.py::test_after" in outcome.texts["resets"]
        assert "victim of test_it.py::test_resets" in outcome.texts["after"]
        assert "FAILED test_it.py::test_resets" in outcome.out
        assert "1 failed, 2 passed, 1 victim(s)" in outcome.out

    def test_a_reset_that_crashes_pytest(self, traced):
        outcome = run_suite(
            traced, self.RESET.replace("after(gpu): use()", "after(gpu): cuda.wait(cuda.stream)"), "--cuwhy"
        )
        assert (outcome.code, outcome.tests["before"], outcome.tests["resets"]) == (1, "passed", "failure"), outcome
        assert "error[stale-handle]" in outcome.texts["resets"]
        assert "victim of test_it.py::test_resets" in outcome.texts["after"]

    def test_an_assert_that_nothing_waited_for(self, traced):
        outcome = run_suite(traced, self.ASSERT, "--cuwhy")
        later = {f"later[{n}]": "skipped" for n in range(3)}
        others = {"before": "passed", "on_the_cpu": "passed", "wrong_by_itself": "failure"}
        assert (outcome.code, outcome.tests) == (1, {"asserts": "failure", **later, **others}), outcome
        assert outcome.texts["asserts"].startswith("device-assert: kernel insist")
        assert "3 later tests are its victims" in outcome.out

    def test_each_test_that_overruns(self, traced):
        source = """
            @pytest.mark.parametrize("size", [3, 8, 4, 9])
            def test_fills(gpu, size): cuda.launch(cuda.fill, cuda.allocate(4), size)
            """
        outcome = run_suite(traced, source, "--cuwhy=guard")
        assert list(outcome.tests.values()) == ["passed", "failure", "passed", "failure"], outcome
        assert "wrote 4 bytes past the end" in outcome.texts["fills[8]"]
        assert "python -m pytest 'test_it.py::test_fills[9]'" in outcome.texts["fills[9]"]

    def test_a_read_past_the_end_under_a_fence(self, traced):
        source = """
            @pytest.mark.parametrize("size", [4000, 4001])
            def test_reads(gpu, size): cuda.launch(cuda.peek(), cuda.allocate(4000), size)
            def test_later(gpu): use()
            """
        outcome = run_suite(traced, source, "--cuwhy=fence")
        assert list(outcome.tests.values()) == ["passed", "failure", "skipped"], outcome
        assert "kernel peek" in outcome.texts["reads[4001]"]

    @pytest.mark.parametrize(
        ("fault", "cause"), [("launch(cuda.insist)", "device-assert"), ("reset()", "stale-handle")]
    )
    def test_a_shared_fixture_is_named(self, traced, fault, cause):
        source = f"""
            @pytest.fixture(scope="class")
            def model(gpu): yield; cuda.{fault}
            class TestModel:
                def test_first(self, model): pass
                def test_last(self): pass
            def test_after(gpu): use()
            """
        outcome = run_suite(traced, source, "--cuwhy")
        assert f"\n  {cause}: in the teardown of the class's fixture `model`: " in outcome.out, outcome
        assert (outcome.code, outcome.tests["after"], "--deselect" in outcome.out) == (1, "skipped", False), outcome

    def test_a_fault_in_another_thread(self, traced):
        source = """
            from threading import Thread
            def work(): cuda.start(); cuda.launch(cuda.kernels()[3])
            def test_asserts(): thread = Thread(target=work); thread.start(); thread.join()
            def test_after(): pass
            """
        outcome = run_suite(traced, source, "--cuwhy")
        assert outcome.tests == {"asserts": "failure", "after": "passed"}, outcome
        assert outcome.texts["asserts"].startswith("device-assert: ")
