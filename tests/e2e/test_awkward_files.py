"""Pipes, loops, closed streams, full disks and files that change give a message, and never a hang or a crash."""

import json
import os
import re
import select
import shutil
import socket
import subprocess
import threading

import pytest
from support.binaries import Environment, build, fatbin
from support.fixtures import sandbox_trouble
from support.holders import states, wait_until
from support.node import RELEASE, SYSTEM_LIBS
from support.outcome import ALLOW_PRELOADS, BUILD, CUWHY, PROJECT, cuwhy, run
from support.tracing import Traced, scenario

COPIES = PROJECT / "examples" / "duplicate-copies.json"
HEALTHY = PROJECT / "examples" / "healthy.json"
H100 = ["--arch", "sm_90", "--driver", RELEASE]
READERS = [["--from"], ["who", "--from"], ["explain"], ["check"], ["fix"], ["snapshot"], ["compare", COPIES]]
READERS += [["--root"], ["--config"], ["reap", "--config"]]
WRITERS = [["--from", COPIES], ["who", "--from", COPIES], ["explain", COPIES], ["compare", COPIES, HEALTHY], ["causes"]]
WRITERS += [["snapshot", "--passive"], ["fix", "--json"], ["reap"]]


def under_shell(script, *arguments, **options):
    return run(["sh", "-c", script, "sh", CUWHY, *arguments], **options)


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    return tmp_path / "fifo"


@pytest.fixture
def loop(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    return tmp_path / "loop"


@pytest.fixture
def sandbox():
    if trouble := sandbox_trouble():
        pytest.skip(trouble)


def make_awkward(path, kind):
    path.unlink()
    os.mkfifo(path) if kind == "fifo" else path.symlink_to(path.name)


class TestPipesAndLoops:
    @pytest.mark.parametrize("command", READERS, ids=str)
    def test_as_input(self, command, fifo, loop):
        for path in [fifo, loop]:
            outcome = cuwhy(*command, path)
            assert (outcome.code, outcome.out, f"{path}: " in outcome.err) == (2, "", True), outcome

    @pytest.mark.parametrize(
        ("command", "code"),
        [
            (lambda path: ["--from", COPIES, "--output", path], 2),
            (lambda path: ["--from", COPIES, "--termination-log", path], 1),
            (lambda path: ["run", "--report", path, "sh", "-c", "exit 7"], 7),
        ],
        ids=["output", "termination log", "report"],
    )
    def test_as_output(self, command, code, fifo, loop):
        outcome = cuwhy(*command(fifo))
        assert (outcome.code, "a pipe that nothing reads" in outcome.err) == (code, True), outcome
        outcome = cuwhy(*command(loop))
        assert (outcome.code, "Too many levels" in outcome.err) == (125 if code == 7 else code, True), outcome
        assert (fifo.is_fifo(), loop.is_symlink()) == (True, True)

    def test_a_pipe_with_a_reader_gets_it_all(self, fifo):
        with subprocess.Popen(["cat", fifo], stdout=subprocess.PIPE, text=True) as reader:
            assert cuwhy("--from", COPIES, "-o", fifo).code == 1
            assert reader.stdout.read() == cuwhy("--from", COPIES).out

    def test_in_a_folder_of_snapshots(self, tmp_path, fifo, loop):
        for name in "ab":
            shutil.copy(HEALTHY, tmp_path / name)
        with open(fifo, "r+b", buffering=0):  # a writer that says nothing
            outcome = cuwhy("compare", "--json", tmp_path)
        assert outcome.code == 3
        assert outcome.unchecked == {str(fifo): "not a regular file", str(loop): "Too many levels of symbolic links"}

    @pytest.mark.parametrize("kind", ["fifo", "loop"])
    def test_for_each_file_of_an_environment(self, tmp_path, kind):
        environment = Environment(tmp_path / "venv").torch()
        for path in sorted((path for path in environment.prefix.rglob("*") if path.is_file()), reverse=True):
            make_awkward(path, kind)
            outcome = cuwhy("check", "--json", environment.prefix, *H100, env={})
            assert (outcome.code in (0, 1, 3), outcome.err) == (True, ""), (path, outcome)

    @pytest.mark.parametrize("kind", ["fifo", "loop"])
    def test_for_each_file_under_a_root(self, node, kind):
        node.healthy().ldconfig(SYSTEM_LIBS)
        node.write("/etc/slurm/gres.conf")
        node.write("/etc/ld.so.preload")
        shutil.copytree(node.proc, node.path("/proc"))
        for path in sorted(path for path in node.root.rglob("*") if path.is_file() and not path.is_symlink()):
            make_awkward(path, kind)
            outcome = cuwhy("--json", "--root", node.root, env={})
            assert (outcome.code in (0, 1, 3), outcome.err) == (True, ""), (path, outcome)

    def test_a_pipe_for_the_driver(self, node):
        os.mkfifo(node.healthy().folder("/opt/gpu") / "libcuda.so.1")
        outcome = node.cuwhy("--json", "--timeout", "2", LD_LIBRARY_PATH="/opt/gpu")
        assert (outcome.code, outcome.problems[0]) == (1, "driver-library-shadowed")


class TestStreams:
    @pytest.mark.parametrize("command", WRITERS, ids=str)
    def test_a_closed_pipe(self, node, command):
        node.healthy().mounts += ["--ro-bind", COPIES.parent, COPIES.parent]
        reader, writer = os.pipe()
        os.close(reader)
        words = [*node.sandbox(), "/opt/bin/cuwhy", *command]
        done = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE, timeout=120, check=False)
        os.close(writer)
        assert (done.returncode, done.stderr) == (2, b"cuwhy: standard output: Broken pipe\n")

    @pytest.mark.parametrize(
        ("redirection", "command", "code", "words"),
        [
            (">&-", ["--from", COPIES], 2, "standard output: Bad file descriptor"),
            (">&-", ["--from", COPIES, "--format", "nagios"], 3, "standard output: Bad file descriptor"),
            (">&-", ["explain", COPIES], 2, "standard output: Bad file descriptor"),
            (">/dev/full", ["causes"], 2, "standard output: No space left"),
            (">/dev/full", ["--help"], 2, "standard output: No space left"),
            ("<&-", ["explain"], 2, "standard input: Bad file descriptor"),
            ("<&-", ["--from", "-"], 2, "standard input: Bad file descriptor"),
            ("2>&-", ["--from", COPIES], 1, ""),
            ("<&- >&- 2>&-", ["run", "sh", "-c", "exit 7"], 7, ""),
            ("2>/dev/full", ["run", "sh", "-c", "exit 7"], 7, ""),
        ],
    )
    def test_closed_or_full(self, redirection, command, code, words):
        outcome = under_shell(f'exec "$@" {redirection}', *command)
        assert (outcome.code, words in outcome.err) == (code, True), outcome

    def test_probes_work_with_every_stream_closed(self, simulated):
        outcome = under_shell('exec "$@" <&- >&- 2>&-', "snapshot", "-o", simulated.report, env=simulated.env)
        assert outcome.code == 0
        assert json.loads(simulated.report.read_text())["probes"]["nvml"]["run"]["ending"] == "finished"

    def test_a_closed_stream_stays_closed_for_the_program(self):
        assert under_shell('exec "$@" <&- 2>&-', "run", "sh", "-c", "ls /proc/$$/fd; true").out == "1\n"

    def test_an_output_that_does_not_block(self):
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        filler = os.write(writer, bytes(1 << 20))
        with subprocess.Popen([CUWHY, "causes", "--json"], stdout=writer) as job, open(reader, "rb") as pipe:
            os.close(writer)
            wait_until(lambda: job.poll() is not None or "sleeping" in run(["cat", f"/proc/{job.pid}/status"]).out)
            assert pipe.read()[filler:].decode() == cuwhy("causes", "--json").out


class TestFullDisk:
    def test_a_limit_on_file_size_keeps_the_old_file(self, tmp_path):
        (tmp_path / "report").write_text("old")
        outcome = under_shell('ulimit -f 1; exec "$@"', "--from", COPIES, "--json", "-o", tmp_path / "report")
        assert (outcome.code, outcome.err) == (2, f"cuwhy: {tmp_path}/report: File too large\n")
        assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]

    def test_a_limit_that_leaves_no_room_for_the_tracer(self, tmp_path):
        outcome = under_shell('ulimit -f 1; exec "$@"', "run", "echo", env={"TMPDIR": str(tmp_path)})
        assert (outcome.code, outcome.out, "File too large" in outcome.err) == (125, "", True), outcome
        assert os.listdir(tmp_path) == []

    def test_a_program_that_limits_its_own_files(self, simulated):
        outcome = simulated(["sh", "-c", 'ulimit -f 64; exec "$@"', "sh", *scenario("launch_with", 1)])
        assert (outcome.code, outcome.report["verdict"]) == (0, "unknown")
        assert outcome.unchecked == {"1 of the processes": "not traced: there was no room for their records"}

    def test_a_program_that_fills_the_disk_of_its_record(self, sandbox, simulated):
        small = ["bwrap", "--dev-bind", "/", "/", "--size", 8 << 20, "--tmpfs", "/dev/shm"]
        command = ["sh", "-c", 'cat /dev/zero >/dev/shm/all; exec "$@"', "sh", *scenario("launch_with", 1)]
        outcome = run([*small, *simulated.words(command, [])], env={**simulated.env, "TMPDIR": "/dev/shm"})
        assert outcome.code == 0, outcome
        assert Traced(outcome, simulated.report).unchecked == {
            "1 of the processes": "not traced: there was no room for their records"
        }

    def test_snapshot_and_run_and_fix(self, node):
        node.healthy().install_copies("/opt/gpu")
        node.mounts += ["--size", 4096, "--tmpfs", "/small"]
        outcome = node.cuwhy("snapshot", "-o", "/small/node.json")
        assert (outcome.code, outcome.err) == (2, "cuwhy: /small/node.json: No space left on device\n")
        assert "error[stale-handle]" in node.cuwhy("run", "/opt/bin/linked", "stale", TMPDIR="/small").err
        node.mounts += ["--remount-ro", "/small"]
        outcome = node.cuwhy("fix", LD_LIBRARY_PATH="/opt/gpu", XDG_CACHE_HOME="/small")
        assert (outcome.code, outcome.out, "Read-only file system" in outcome.err) == (1, "", True), outcome


class TestTruncatedWhileMapped:
    @pytest.fixture
    def cutting(self, tmp_path):
        """Variables under which cuwhy's mapping of a file is followed at once by its truncation."""
        source = """#include <sys/stat.h>
            char* getenv(const char*); long syscall(long, ...); extern char* program_invocation_short_name;
            void* mmap(void* at, long size, int access, int flags, int file, long offset) {
                void* start = (void*)syscall(SYS_mmap, at, size, access, flags, file, offset);
                struct stat mapped, victim;
                if (!strcmp(program_invocation_short_name, "cuwhy") && !fstat(file, &mapped) &&
                    !stat(getenv("VICTIM"), &victim) && mapped.st_ino == victim.st_ino)
                    truncate(getenv("VICTIM"), 4096);
                return start; }"""
        library = build(tmp_path / "cut.so", "#include <sys/syscall.h>\n" + source)
        return lambda victim: {"LD_PRELOAD": str(library), "VICTIM": str(victim)}

    def test_a_program(self, tmp_path, cutting):
        program = build(tmp_path / "app", code=fatbin("sm_90"), program=True)
        outcome = cuwhy("check", program, *H100, env=cutting(program))
        assert (outcome.code, outcome.err) == (2, f"cuwhy: {program}: it changed while it was being read; try again\n")

    def test_the_driver(self, node, cutting):
        node.in_docker().install_driver().remove("/sys", "/dev")
        env = cutting(node.path(f"{SYSTEM_LIBS}/libcuda.so.{RELEASE}"))
        snapshot = cuwhy("snapshot", "--root", node.root, env=env).report
        assert snapshot["libraries"]["cuda"]["files"][0]["kind"] == "damaged"

    def test_a_traced_program_whose_stack_is_read(self, simulated, tmp_path, cutting):
        program = shutil.copy(BUILD / "bin" / "linked", tmp_path)
        outcome = simulated([program, "stale"], **cutting(program), **ALLOW_PRELOADS)
        assert (outcome.problems, os.path.getsize(program)) == (["stale-handle"], 4096)


def test_a_syslog_that_has_stopped_reading(node):
    def has_room(path):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sender:
            return sender.connect_ex(path) == 0 and select.select([], [sender], [], 0)[1] and sender.send(b"x")

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as daemon:
        daemon.bind(path := str(node.healthy().path("/dev/log")))
        while has_room(path):
            pass
        assert node.cuwhy("hook", "slurm-epilog", SLURM_JOB_ID="7", SLURM_JOB_GPUS="0").code == 0


def test_holders_that_come_and_go(site):
    site.node.healthy()
    (holder,) = site.start("context")
    done = threading.Event()

    def churn():
        while not done.is_set():
            run(["sh", "-c", 'exec 3<"$0"; for _ in $(seq 50); do /bin/true; done', site.node.path("/dev/nvidia0")])

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        for _ in range(15):
            outcome = site.who()
            assert (outcome.code, outcome.err, states(outcome)[holder]) == (0, "", "active"), outcome
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize("options", ["exec", "noexec"])
def test_run_with_a_read_only_root(sandbox, simulated, options):
    script = f'mount -t tmpfs -o {options} none /dev/shm && "$@"'
    script += "; ls -A /dev/shm"
    read_only = ["bwrap", "--unshare-user", "--uid", 0, "--cap-add", "ALL", "--ro-bind", "/", "/", "--dev", "/dev"]
    read_only += ["--bind", *[simulated.node.path("/sim/state")] * 2]
    words = [CUWHY, "run", "sh", "-c", 'grep -m1 -o "/[^ ]*cuwhy-tracer.so" /proc/self/maps; "$@"', "sh"]
    outcome = run([*read_only, "sh", "-c", script, "sh", *words, *scenario("launch_with", 0)], env=simulated.env)
    tracer = "/memfd:" if options == "noexec" else r"/dev/shm/cuwhy-\w+/"
    assert re.fullmatch(tracer + "cuwhy-tracer.so\n", outcome.out), outcome
    assert "error[launch-config-invalid]" in outcome.err
