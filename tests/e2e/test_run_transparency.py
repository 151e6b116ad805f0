"""`cuwhy run` changes nothing that the program or its caller can see."""

import os
import pty
import shutil
import signal
import subprocess
import sys
import time

import pytest
from support.outcome import BUILD, CUWHY, cuwhy, run
from support.tracing import scenario

COUNT_SIGNALS = """
import os, signal, sys
heard, tell = os.pipe()
os.set_blocking(tell, False)
signal.set_wakeup_fd(tell)
signal.signal(int(sys.argv[1]), lambda *_: None)
print(flush=True)
os.read(heard, 1)
signal.sigtimedwait([], 0.5)
os.write(tell, b"x")
print(len(os.read(heard, 9)))
"""


def test_streams_and_exit_code():
    outcome = cuwhy("run", "sh", "-c", "cat; echo err >&2; exit 7", input="in\n")
    assert (outcome.code, outcome.out) == (7, "in\n")
    assert outcome.err == "err\ncuwhy: the program never started CUDA; it exited 7\n"


def test_the_programs_options_are_its_own():
    for separator in [[], ["--"]]:
        assert cuwhy("run", "--stall", "9", *separator, "echo", "--guard", "", "--", "-h").out == "--guard  -- -h\n"


def test_descriptors_signal_masks_and_the_terminal():
    look = ["sh", "-c", "ls /proc/$$/fd; grep '^Sig[BIC]' /proc/self/status; tty"]
    ours, theirs = pty.openpty()
    ignoring = ["env", "--ignore-signal=INT,CHLD", "--block-signal=USR1"]
    plain, traced = (
        subprocess.run([*ignoring, *words], stdin=theirs, capture_output=True, check=False).stdout
        for words in (look, [CUWHY, "run", *look])
    )
    os.close(ours)
    os.close(theirs)
    assert (traced, b"/dev/pts" in plain) == (plain, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGRTMIN])
@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to cuwhy", "to the group"])
def test_a_signal_arrives_once(simulated, number, send):
    with simulated.start([sys.executable, "-c", COUNT_SIGNALS, int(number)]) as job:
        job.stdout.readline()
        send(job.pid, number)
        assert (job.stdout.read(), job.wait()) == ("1\n", 0)


SIGNAL_PARENT = "kill -USR1 $PPID; sleep 0.5; echo alive"


def test_a_signal_to_the_parent_reaches_ours():
    outcome = run(["sh", "-c", 'trap "echo heard" USR1; "$@"; exit', "sh", CUWHY, "run", "sh", "-c", SIGNAL_PARENT])
    assert outcome.out == "alive\nheard\n"


@pytest.mark.usefixtures("node")
def test_with_no_parent_in_sight_it_reaches_nobody():
    as_first_process = ["bwrap", "--dev-bind", "/", "/", "--unshare-pid", "--as-pid-1", "--proc", "/proc"]
    outcome = run([*as_first_process, CUWHY, "run", "sh", "-c", SIGNAL_PARENT], start_new_session=True)
    assert (outcome.code, outcome.out) == (0, "alive\n"), outcome


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left_behind(simulated, tmp_path, ending):
    (tmp_path / "tmp").mkdir()
    simulated.env["TMPDIR"] = str(tmp_path / "tmp")
    with simulated.start(scenario("fail_then", "sleep")) as job:
        job.stdout.readline()
        assert os.listdir(tmp_path / "tmp")
        job.send_signal(ending)
        assert (job.stdout.read(), job.wait()) == ("", -ending)
    for _ in range(200):
        time.sleep(0.05 * bool(os.listdir(tmp_path / "tmp")))
    assert os.listdir(tmp_path / "tmp") == []


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ([], 125, "needs a command"),
        (["--", "no-such-command"], 127, "no-such-command: No such file"),
        (["--", "/etc/passwd"], 126, "Permission denied"),
        (["--nonsense", "true"], 125, "--nonsense"),
        (["--keep-pools", "true"], 125, "goes with --guard"),
        (["--error-exitcode", "256", "true"], 125, "from 1 to 255"),
        (["--report", "/no/such/folder/r.json", "echo"], 125, "No such file"),
        (["--report", "%x", "echo"], 125, "after % comes"),
    ],
)
def test_its_own_failures(arguments, code, words):
    outcome = cuwhy("run", *arguments)
    assert (outcome.code, outcome.out, words in outcome.err) == (code, "", True), outcome


def test_error_exit_code_and_report_path(simulated, tmp_path):
    assert simulated(scenario("launch_with", 0), "--error-exitcode", "9").code == 9
    assert simulated(scenario("launch_with", 1), "--error-exitcode", "9").code == 0
    cuwhy("run", "--report", tmp_path / "%h-%j-%r-%%", "true", env={**os.environ, "SLURM_JOB_ID": "7", "RANK": "3"})
    assert (tmp_path / f"{os.uname().nodename}-7-3-%").exists()


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run(command, env=keep)",
        "os.waitpid(os.posix_spawn(command[0], command, keep), 0)",
        "os.execve(command[0], command, {**keep, 'LD_PRELOAD': 'libm.so.6'})",
        "os.system(shlex.join(command))",
    ],
)
def test_children_are_followed_even_with_a_cleared_environment(simulated, start):
    program = (
        "import os, shlex, subprocess, sys; command = sys.argv[1:]\n"
        "keep = {name: os.environ[name] for name in ['SIM_FOLDER', 'LD_LIBRARY_PATH', 'PYTHONDONTWRITEBYTECODE']}\n"
    )
    simulated([sys.executable, "-c", program + start, *scenario("launch_with", 0)]).only("launch-config-invalid")


def test_a_child_of_another_user_is_followed(simulated, as_root):
    outcome = simulated(["setpriv", "--reuid=65534", "sh", "-c", "grep -c cuwhy-tracer /proc/self/maps"])
    assert (int(outcome.out) > 0, outcome.err.count("\n")) == (True, 1)


def test_a_survivor_starts_its_children_without_the_tracer():
    outcome = cuwhy("run", "sh", "-c", '(while [ -d "$CUWHY_TRACE" ]; do :; done; /bin/echo late) &')
    assert (outcome.out, outcome.err.count("\n")) == ("late\n", 1)


def test_without_a_folder_that_allows_programs(node):
    node.healthy()
    shutil.copy(BUILD / "bin" / "linked", node.folder("/work"))
    node.mounts += ["--remount-ro", "/dev/shm", "--ro-bind", node.path("/tmp"), "/tmp"]
    assert "set TMPDIR" in node.cuwhy("run", "/work/linked").err
    # A name that LD_PRELOAD cannot hold takes the same way as a noexec mount.
    node.folder("/work/a b")
    assert "error[stale-handle]" in node.cuwhy("run", "/work/linked", "stale", TMPDIR="/work/a b").err


def test_our_exports_do_not_pass_for_a_driver():
    assert (
        cuwhy("run", sys.executable, "-c", "import ctypes; print(hasattr(ctypes.CDLL(None), 'cuInit'))").out
        == "False\n"
    )


class TestUntraced:
    @pytest.fixture
    def static(self, tmp_path):
        source = 'int puts(const char*); int main() { puts("libcuda.so.1"); }'
        assert run(["gcc", "-static", "-x", "c", "-o", tmp_path / "static", "-"], input=source).code == 0
        return tmp_path / "static"

    @pytest.mark.parametrize("wrapper", [[], ["env"], ["sh", "-c", '"$0"; true']])
    def test_a_static_program_is_never_clean(self, simulated, static, wrapper):
        outcome = simulated([*wrapper, static])
        assert (outcome.code, outcome.report["verdict"]) == (0, "unknown")
        assert outcome.unchecked == {str(static): "not traced: it is statically linked"}

    def test_a_static_helper_with_no_word_of_cuda_is_no_gap(self, simulated):
        assert simulated(["sh", "-c", "/sbin/ldconfig --version; true"]).report["verdict"] == "ok"

    def test_a_setuid_program(self, simulated, as_root, tmp_path):
        program = shutil.copy("/bin/true", tmp_path)
        os.chown(program, 65534, -1)
        os.chmod(program, 0o4755)
        assert "setuid" in simulated([program]).unchecked[str(program)]


class TestNativePrograms:
    @pytest.fixture
    def build(self, tmp_path):
        def compile_c(source, *flags, name="program"):
            headers = "".join(
                f"#include <{header}.h>\n" for header in ["dlfcn", "pthread", "stdio", "stdlib", "unistd", "sys/wait"]
            )
            built = run(["gcc", "-D_GNU_SOURCE", "-x", "c", "-o", tmp_path / name, "-", *flags], input=headers + source)
            assert built.code == 0, built
            return tmp_path / name

        return compile_c

    def test_forks_beside_a_thread_that_loads_libraries(self, build):
        source = """void* load(void* x) { for (;;) dlopen("libc.so.6", RTLD_LAZY); }
            int main() { pthread_t thread; pthread_create(&thread, 0, load, 0);
                for (int i = 0; i < 300; ++i) { if (!fork()) exit(!dlopen("libm.so.6", RTLD_LAZY)); wait(0); }
                _exit(0); }"""
        assert cuwhy("run", build(source), timeout=60).code == 0

    def test_address_sanitizer_with_its_own_options(self, build):
        program = build("int main() {}", "-fsanitize=address")
        assert cuwhy("run", "env", "ASAN_OPTIONS=protect_shadow_gap=0", program).code == 0

    def test_another_preloads_dlsym_is_still_asked(self, simulated, build):
        source = """void* dlsym(void* handle, const char* name) {
            if (name[0] == 'c' && name[2] == 'I') puts(name);
            return ((void* (*)(void*, const char*))dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34"))(handle, name); }"""
        outcome = simulated(scenario("launch_with", 0), LD_PRELOAD=str(build(source, "-shared", "-fPIC")))
        assert ("cuInit" in outcome.out, outcome.problems) == (True, ["launch-config-invalid"])

    def test_the_programs_own_rtld_next_finds_no_driver_in_us(self, build):
        assert cuwhy("run", build('int main() { return dlsym(RTLD_NEXT, "cuInit") != 0; }')).code == 0

    def test_execle_with_an_empty_environment(self, build):
        source = """int main() { char* none = 0;
            execle("/bin/grep", "grep", "-q", "cuwhy-tracer", "/proc/self/maps", none, &none); }"""
        assert cuwhy("run", build(source)).code == 0

    def test_deep_binding_is_a_gap(self, simulated, build):
        library = build(
            "int cuInit(int); int go() { return cuInit(0); }",
            "-shared",
            "-fPIC",
            "-x",
            "none",
            BUILD / "sim" / "cuda.so",
        )
        outcome = simulated(
            [sys.executable, "-c", f"import ctypes, os; ctypes.CDLL('{library}', os.RTLD_DEEPBIND).go()"]
        )
        assert (outcome.report["verdict"], "RTLD_DEEPBIND" in outcome.err) == ("unknown", True)
