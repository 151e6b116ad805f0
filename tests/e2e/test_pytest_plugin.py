"""`pytest --cuwhy`, over the simulator."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest
from support.outcome import run
from support.plugin import PACKAGE, PRELUDE, XDIST, GuiltyTests, run_suite


class TestOverTheSimulator(GuiltyTests):
    @pytest.fixture
    def traced(self, simulated):
        return simulated


def test_without_the_flag_it_loads_nothing_more(simulated):
    source = """
        def test_bad_launch(gpu): cuda.launch(cuda.fill, threads=0)
        def test_alone():
            assert "cuwhy._testrun" not in sys.modules and "cuwhy-tracer" not in open("/proc/self/maps").read()
        """
    outcome = run_suite(simulated, source)
    assert (outcome.code, outcome.err, "= cuwhy =" in outcome.out) == (0, "", False), outcome


def test_a_healthy_suite_with_its_own_options_is_run_once(simulated):
    (simulated.folder / "conftest.py").write_text(
        "open('loads', 'a').write('x')\ndef pytest_addoption(parser): parser.addoption('--slow', action='store_true')"
    )
    source = """
        def test_before_cuda_starts(request): assert request.config.getoption("slow")
        def test_fine(gpu): use()
        """
    outcome = run_suite(simulated, source, "--slow", "--cuwhy")
    assert (outcome.code, outcome.err, list(outcome.tests.values())) == (0, "", ["passed"] * 2), outcome
    assert "No CUDA error was found." in outcome.out
    assert (simulated.folder / "loads").read_text() == "x"


def test_errors_on_purpose_in_children_and_in_fixtures(simulated):
    source = """
        @pytest.mark.cuwhy_ignore("launch-config-invalid")
        def test_on_purpose(gpu): assert cuda.launch(cuda.fill, threads=0) == 1
        @pytest.mark.cuwhy_ignore("device-assert")
        def test_unchecked(gpu): cuda.launch(cuda.fill, threads=2048)
        def test_catches_a_lack_of_memory(gpu): assert cuda.allocate(2**35) == 0
        def test_child(): subprocess.run([sys.executable, "-m", "scenarios", "fault"])
        def test_after_the_child(gpu): use()
        @pytest.fixture
        def closing(gpu):
            yield
            cuda.reset()
        def test_whose_fixture_resets(closing): use()
        def test_after(gpu): use()
        """
    outcome = run_suite(simulated, source, "--cuwhy", "--strict-markers")
    failed = [name for name, result in outcome.tests.items() if result == "failure"]
    assert (failed, outcome.tests["after"]) == (["unchecked", "child", "whose_fixture_resets"], "skipped"), outcome


def test_no_marker_excuses_leaving_the_gpu_unusable(simulated):
    source = """
        @pytest.mark.cuwhy_ignore
        def test_cleans_up(gpu):
            cuda.launch(cuda.insist); cuda.wait(); cuda.reset()
            _, cuda.innocent, _, cuda.insist = cuda.kernels()
        def test_between(gpu): use()
        @pytest.mark.cuwhy_ignore
        def test_does_not(gpu): cuda.launch(cuda.insist); cuda.wait()
        def test_on_the_cpu(): pass
        def test_after(gpu): use()
        """
    outcome = run_suite(simulated, source, "--cuwhy")
    assert list(outcome.tests.values()) == ["passed", "passed", "error", "passed", "skipped"], outcome


def test_a_fork_for_each_test(simulated):
    pytest.importorskip("pytest_forked")
    source = """
        def test_asserts(gpu): cuda.launch(cuda.insist)
        def test_fine(gpu): use()
        def test_crashes(gpu): cuda.reset(); cuda.wait(cuda.stream)
        def test_last(gpu): use()
        """
    outcome = run_suite(simulated, source, "--cuwhy", "-p", "pytest_forked", "--forked")
    assert (outcome.tests["fine"], outcome.tests["last"]) == ("passed", "passed"), outcome
    assert "error[device-assert]" in outcome.texts["asserts"]
    assert "error[stale-handle]" in outcome.texts["crashes"]


def test_a_machine_without_a_gpu_fails_no_test(simulated):
    source = "def test_falls_back(): assert cuda.call('cuInit', 0) == 100"
    outcome = run_suite(simulated, source, "--cuwhy", CUDA_VISIBLE_DEVICES="-1")
    assert (outcome.code, outcome.tests) == (0, {"falls_back": "passed"}), outcome


def test_a_fault_while_tests_are_collected_hides_no_failure(simulated):
    source = """
        cuda.start(); cuda.launch(cuda.kernels()[3])
        def test_later(): assert cuda.wait() == 0
        """
    outcome = run_suite(simulated, source, "--cuwhy")
    assert (outcome.code, outcome.tests) == (1, {"later": "failure"}), outcome
    assert "Outside any test:\nerror[device-assert]" in outcome.out


def test_exit_first_and_last_failed_go_by_the_guilty_test(simulated):
    outcome = run_suite(simulated, GuiltyTests.RESET + "def test_last(): pass", "--cuwhy", "-x")
    assert (outcome.tests["resets"], "last" in outcome.tests) == ("failure", False), outcome
    assert list(run_suite(simulated, GuiltyTests.RESET, "--last-failed").tests) == ["resets"]


def test_xdist_keeps_each_workers_faults_apart(simulated):
    source = """
        @pytest.mark.xdist_group("a")
        class TestA:
            def test_asserts(self, gpu): cuda.launch(cuda.insist)
            def test_victim(self, gpu): use()
        @pytest.mark.xdist_group("b")
        class TestB:
            def test_fine(self, gpu): use()
            def test_child(self): subprocess.run([sys.executable, "-m", "scenarios", "fault", "assert"])
            def test_resets(self, gpu): cuda.reset()
            def test_crashes(self, gpu): cuda.wait(cuda.stream)
        """
    outcome = run_suite(simulated, source, "--cuwhy", *XDIST, "--dist=loadgroup", "--max-worker-restart=0")
    assert (outcome.code, outcome.tests["fine"], outcome.tests["victim"]) == (1, "passed", "skipped"), outcome
    causes = {name: outcome.texts[name].partition(":")[0] for name in ["asserts", "child", "resets"]}
    assert causes == {"asserts": "device-assert", "child": "device-assert", "resets": "stale-handle"}, outcome


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [(os.killpg, signal.SIGINT, 2), (os.kill, signal.SIGTERM, 143), (os.kill, signal.SIGKILL, -9)],
)
def test_a_signal_ends_the_tests_too(simulated, send, number, status):
    (simulated.folder / "test_it.py").write_text("import time\ndef test_it(): print('begun'); time.sleep(300)")
    variables = {**simulated.env, **PACKAGE, "PYTHONUNBUFFERED": "1", "TMPDIR": str(simulated.folder)}
    command = [sys.executable, "-m", "pytest", "-p", "cuwhy.pytest_plugin", "--cuwhy", "-qs", "test_it.py"]
    options = {"env": variables, "cwd": simulated.folder, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(command, **options) as process:
        assert process.stdout.readline() == b"begun\n"
        send(process.pid, number)
        process.communicate(timeout=60)  # until all that hold the pipe have gone
    assert process.returncode == status


def test_a_command_in_a_fix_works_from_the_working_folder(simulated):
    source = "def test_overruns(gpu): cuda.launch(cuda.fill, cuda.allocate(4), 8)"
    outcome = run_suite(simulated, source, "--cuwhy=guard", f"--rootdir={simulated.folder.parent}")
    assert " -m pytest test_it.py::test_overruns" in outcome.texts["overruns"], outcome


def test_an_option_that_run_refuses(simulated):
    outcome = run_suite(simulated, "def test_it(): pass", "--cuwhy", "-o", "cuwhy_options=--keep-pools")
    assert (outcome.code, outcome.tests) == (125, {}), outcome
    assert "--keep-pools goes with --guard" in outcome.err


def test_a_rerun_does_not_clear_the_guilty_test(simulated):
    pytest.importorskip("pytest_rerunfailures")
    source = "def test_asserts(gpu): cuda.launch(cuda.insist)\ndef test_later(gpu): use()"
    (simulated.folder / "test_it.py").write_text(PRELUDE + source)
    command = [sys.executable, "-m", "pytest", "-p", "cuwhy.pytest_plugin", "--cuwhy", "--reruns=1", "test_it.py"]
    outcome = run(command, env={**simulated.env, **PACKAGE}, cwd=simulated.folder)
    assert (outcome.code, "FAILED test_it.py::test_asserts" in outcome.out) == (1, True), outcome


@pytest.mark.parametrize("name", ["pathlib.Path.exists", "json.loads", "os.kill", "ctypes.CDLL"])
def test_a_mock_of_what_the_plugin_uses(simulated, name):
    source = f"""
        def test_mocks(gpu, monkeypatch): monkeypatch.setattr({name!r}, lambda *_, **__: True)
        def test_asserts(gpu): cuda.launch(cuda.insist)
        """
    assert run_suite(simulated, source, "--cuwhy").tests == {"mocks": "passed", "asserts": "failure"}


def test_a_crash_in_a_suite_with_settings_of_its_own(simulated):
    (simulated.folder / "conftest.py").write_text("def pytest_addoption(parser): parser.addini('data', 'a folder')")
    (simulated.folder / "pytest.ini").write_text("[pytest]\naddopts = --strict-config\ndata = here\n")
    outcome = run_suite(
        simulated, "def test_before(gpu): use()\ndef test_aborts(): __import__('os').abort()", "--cuwhy"
    )
    assert outcome.tests == {"before": "passed", "aborts": "failure"}, outcome


def test_the_interpreters_options_are_kept(simulated):
    (simulated.folder / "test_it.py").write_text("import sys\ndef test_it(): assert sys.flags.dev_mode")
    command = [sys.executable, "-X", "dev", "-m", "pytest", "-p", "cuwhy.pytest_plugin", "--cuwhy", "test_it.py"]
    outcome = run(command, env={**simulated.env, **PACKAGE}, cwd=simulated.folder)
    assert outcome.code == 0, outcome


def test_a_suite_that_a_worker_starts_is_a_run_of_its_own(simulated):
    (simulated.folder / "inner.py").write_text(PRELUDE + "def test_asserts(gpu): cuda.launch(cuda.insist)")
    source = """
        def test_starts():
            command = [sys.executable, "-m", "pytest", "-p", "cuwhy.pytest_plugin", "--cuwhy", "inner.py"]
            assert subprocess.run(command).returncode == 1
        """
    assert run_suite(simulated, source, "--cuwhy", *XDIST).tests == {"starts": "passed"}


SERVER = """
import sys, driver as cuda
cuda.start()
kernels = cuda.kernels()
def request(kernel, *arguments, **options): return cuda.launch(kernels[kernel], *arguments, **options) or cuda.wait()
def recover(): cuda.reset(); cuda.start(); kernels[:] = cuda.kernels()
for line in sys.stdin: print(f"CUDA error {code}" if (code := eval(line)) else "ok", flush=True)
"""
WITH_A_SERVER = f"""{PRELUDE}
@pytest.fixture(scope="module")
def serve():
    options = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
    with subprocess.Popen([sys.executable, "-c", {SERVER!r}], **options) as server:
        yield lambda line: print(line, file=server.stdin) or server.stdout.readline().strip()
"""


@pytest.mark.parametrize("mark", ["", "@pytest.mark.cuwhy_ignore"])
def test_the_later_users_of_a_broken_child_are_victims(simulated, mark):
    source = f"""
        def test_before(serve): assert serve("request(1)") == "ok"
        {mark}
        def test_asserts(serve): serve("request(3)")
        def test_after(serve): assert serve("request(1)") == "ok"
        def test_asks_nothing_of_it(serve): serve("request(1)")
        def test_wrong_by_itself(serve): serve("request(1)"); assert 1 == 2
        def test_own_gpu(gpu): use()
        """
    outcome = run_suite(simulated, source, "--cuwhy", prelude=WITH_A_SERVER)
    assert list(outcome.tests.values()) == ["passed", "failure", "skipped", "passed", "failure", "passed"], outcome
    assert "victim of test_it.py::test_asserts" in outcome.texts["after"]
    assert "may follow from the device-assert in test_it.py::test_asserts" in outcome.texts["wrong_by_itself"]


def test_a_child_that_recovers(simulated):
    source = """
        @pytest.mark.cuwhy_ignore
        @pytest.mark.parametrize("n", range(2))
        def test_on_purpose(serve, n): serve("request(3)"); serve("recover()")
        def test_bad_launch(serve): serve("request(1, threads=0)")
        def test_illegal(serve): serve("request(0, 16, 4)")
        """
    outcome = run_suite(simulated, source, "--cuwhy", prelude=WITH_A_SERVER)
    causes = [text.partition(":")[0] for text in outcome.texts.values()]
    assert causes == ["", "", "launch-config-invalid", "illegal-memory-access"], outcome


def test_a_sticky_error_hides_no_failure_of_another_kind(simulated):
    source = """
        @pytest.fixture
        def leaking():
            yield
            cuda.wait()
            raise ValueError("rows leaked")
        @pytest.fixture
        def waiting():
            yield
            if cuda.wait(): raise RuntimeError("CUDA error: device-side assert triggered")
        def repeat(): raise RuntimeError("CUDA error: device-side assert triggered")
        def test_asserts(gpu): cuda.launch(cuda.insist)
        def test_leaks(leaking): pass
        def test_cleans_up(waiting): pass
        def test_wording(): assert "CUDA error: x".startswith("y")
        def test_told_again(): repeat()
        def test_expects_another():
            with pytest.raises(RuntimeError, match="shape"): repeat()
        """
    outcome = run_suite(simulated, source, "--cuwhy")
    assert list(outcome.tests.values()) == ["failure", "error", "passed", "failure", "skipped", "skipped"], outcome


def test_a_tests_own_fault_is_not_put_on_a_shared_fixture(simulated):
    source = """
        @pytest.fixture
        def closing(gpu): yield; cuda.launch(cuda.insist)
        def test_only(closing): pass
        """
    text = run_suite(simulated, source, "--cuwhy").texts["only"]
    assert ("error[device-assert]" in text, text.count("fixture `")) == (True, 0), text


def test_an_overrun_is_no_expected_failure_and_a_repeat_says_so_first(simulated):
    source = """
        @pytest.mark.xfail
        def test_imprecise(gpu): cuda.launch(cuda.fill, cuda.allocate(4), 8); assert False
        def test_again(gpu): cuda.launch(cuda.fill, cuda.allocate(1000), 1100)
        """
    outcome = run_suite(simulated, source, "--cuwhy=guard")
    assert outcome.tests == {"imprecise": "failure", "again": "failure"}, outcome
    assert outcome.texts["again"].startswith("buffer-overrun: the same kind of error as in an earlier test")


def test_a_victim_with_subtests_counts_once(simulated):
    if pytest.version_tuple < (9,):
        pytest.importorskip("pytest_subtests")
    source = """
        def test_asserts(gpu): cuda.launch(cuda.insist)
        def test_after(gpu, subtests):
            for n in range(3):
                with subtests.test(n=n): use()
        """
    plugin = ["-p", "pytest_subtests"] if pytest.version_tuple < (9,) else []
    (simulated.folder / "test_it.py").write_text(PRELUDE + textwrap.dedent(source))
    command = [sys.executable, "-m", "pytest", "-p", "cuwhy.pytest_plugin", *plugin, "--cuwhy", "test_it.py"]
    env = {**simulated.env, **PACKAGE, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    outcome = run(command, env=env, cwd=simulated.folder)
    assert (" 1 victim(s)" in outcome.out, "1 later test is its victim" in outcome.out) == (True, True), outcome


def test_the_command_for_a_doctest(simulated):
    source = '''
        def overruns():
            """
            >>> _ = cuda.start(), cuda.launch(cuda.kernels()[0], cuda.allocate(4), 8)
            """
        '''
    outcome = run_suite(simulated, source, "--cuwhy=guard", "--doctest-modules")
    assert "pytest --doctest-modules test_it.py::test_it.overruns" in outcome.out, outcome


@pytest.mark.parametrize(("plugin", "code", "said"), [("helpers", 0, "1 passed"), ("object()", 4, "in a module")])
def test_a_program_that_calls_pytest(simulated, plugin, code, said):
    (simulated.folder / "src").mkdir()
    (simulated.folder / "src" / "helpers.py").write_text("import pytest\n@pytest.fixture\ndef device(): return 0")
    (simulated.folder / "test_it.py").write_text("def test_it(device): pass")
    program = f"""if True:
        import sys, pytest; sys.path.insert(0, "src"); import helpers
        sys.exit(pytest.main(["-p", "cuwhy.pytest_plugin", "--cuwhy", "test_it.py"], plugins=[{plugin}]))"""
    outcome = run([sys.executable, "-c", program], env={**simulated.env, **PACKAGE}, cwd=simulated.folder)
    assert (outcome.code, said in outcome.out + outcome.err) == (code, True), outcome
