"""`cuwhy hang` on real processes without a GPU. Every process that it looks at was started here."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.cluster import free_port
from support.holders import wait_until
from support.outcome import BUILD, CUWHY, cuwhy, run
from support.ranks import CPU_PROGRAM, Job, descendants, guilty_line
from support.tracing import scenario

NATIVE = BUILD / "bin" / "native_rank"
QUICK = ["--json", "--seconds", "0.7"]
# Other interpreters to try, with colons between them.
PYTHONS = [sys.executable, *filter(None, os.environ.get("CUWHY_TEST_PYTHONS", "").split(":"))]


def is_at_rest(pids):
    """Whether none of them wanted a CPU or the disk in several looks, so that each has reached its wait."""
    return not any(time.sleep(0.02) or {"R", "D"} & set(map(state_of, pids)) for _ in range(5))


def state_of(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    return "X"


@pytest.fixture
def start(tmp_path):
    with contextlib.ExitStack() as jobs:

        def start_job(command, size, rests=True, **env):
            folder = tmp_path / str(len(list(tmp_path.iterdir())))
            folder.mkdir()
            env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", **env}
            job = jobs.enter_context(Job(command, folder / "log", size, env=env)).wait_until_warm()
            wait_until(lambda: not rests or is_at_rest([job.pid, *descendants(job.pid)]))
            return job

        yield start_job


@pytest.fixture
def ranks(start):
    def start_ranks(kind, size=4, python=sys.executable, **options):
        return start([python, CPU_PROGRAM, kind, str(size)], size, **options)

    return start_ranks


def blames(outcome, kind, cause="rank-stalled", severity="error", saying=(), rank=2):
    assert outcome.problems == [cause], outcome.out
    finding = outcome.report["findings"][0]
    assert (outcome.code, finding["severity"]) == (1 if severity == "error" else 3, severity), outcome
    assert finding.get("subject", {}).get("rank") == rank, outcome
    assert (finding["location"]["file"], finding["location"]["line"]) == (
        str(CPU_PROGRAM),
        guilty_line(kind, CPU_PROGRAM),
    ), outcome
    for words in [saying] if isinstance(saying, str) else saying:
        assert words in json.dumps(finding), outcome
    return finding


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("lock", "rank 2 is waiting to be woken"),
        ("empty_queue", "rank 2 is waiting for a queue"),
        ("pipe", "rank 2 is waiting for a pipe"),
        ("fifo", "/shard.tar"),
        ("file_lock", "rank 2 is waiting for a lock on /"),
        ("connection", "rank 2 is waiting for its connection to 127.0.0.1:"),
        ("sleep", "rank 2 is sleeping"),
        ("poll", "rank 2 is polling in a loop"),
        ("child", "rank 2 is waiting for a child process"),
        ("loader", "rank 2 is waiting for its data loader, whose worker is waiting for a pipe"),
        ("heartbeat", "in beat ("),
        ("stopped", "kill -CONT"),
    ],
)
def test_the_rank_its_line_and_what_it_waits_for(ranks, kind, words):
    job = ranks(kind)
    finding = blames(job.hang(*QUICK), kind, saying=[words, "ranks 0-1, 3: waiting in all_reduce"])
    assert finding["subject"]["process"] == job.pids()[2]
    assert "guilty:" in finding["location"]["code"]
    assert (state_of(job.pids()[2]) == "T") == (kind == "stopped")


@pytest.mark.parametrize("python", PYTHONS)
def test_each_python(ranks, python):
    blames(ranks("heartbeat", python=python).hang(*QUICK), "heartbeat")
    blames(ranks("spawned", python=python).hang(*QUICK), "spawned")
    ranks("healthy", python=python, rests=False).hang("--json").quiet()


def test_the_text_shows_the_odd_rank_first_with_its_stack(ranks):
    outcome = ranks("lock").hang()
    assert outcome.code == 1
    assert re.search(
        r"rank 2 +waiting to be woken.*libc.so.6.*wait \(threading.py.*train \(.*ranks 0-1, 3", outcome.out, re.S
    )


def test_the_verbose_text_has_each_stack_once(ranks):
    assert len(re.findall(r"from +lock \(", ranks("lock").hang("-v").out)) == 1


def test_a_rank_that_made_another_call_left_or_is_leaving(ranks):
    blames(ranks("barrier").hang(*QUICK), "barrier", "collective-mismatch", saying="rank 2 waits in barrier")
    blames(ranks("leaves").hang(*QUICK), "leaves", "rank-failed-first", saying="rank 2 is shutting down")
    blames(ranks("exits").hang(*QUICK), "others", "rank-failed-first", saying="rank 2 has ended")


@pytest.mark.parametrize("kind", ["saves", "compiles", "saves_in_thread", "compiles_in_child", "loads_slowly"])
def test_long_work_on_one_rank_is_progress(ranks, kind):
    outcome = ranks(kind, rests=False).hang("--json")
    assert (outcome.code, outcome.problems) == (0, []), outcome
    assert [finding["subject"]["rank"] for finding in outcome.report["findings"]] in ([2], []), outcome


@pytest.mark.parametrize("kind", ["naps", "spins"])
def test_a_short_sleep_or_a_busy_line_may_be_either(ranks, kind):
    job = ranks(kind, rests=False)
    wait_until(lambda: is_at_rest([job.pids()[rank] for rank in (0, 1, 3)]))
    blames(job.hang(*QUICK), kind, severity="warning", saying="--seconds 60")


def test_ranks_in_one_function_differ_by_its_callers(start):
    script = """import os, subprocess, sys, time
def block(): os.write(1, b"warm\\n"); time.sleep(600)
def meet(): block()
def load(): block()
if sys.argv[1:]: load() if sys.argv[1] == "1" else meet()
ranks = [subprocess.Popen([sys.executable, __file__, str(rank)]) for rank in range(3)]
time.sleep(600)
"""
    job = start(["sh", "-c", 'printf %s "$1" >job.py; "$0" job.py', sys.executable, script], 3)
    finding = job.hang(*QUICK).only("rank-stalled", saying="load (job.py:4)")
    assert Path(f"/proc/{finding['subject']['process']}/cmdline").read_text().endswith("\x001\0")


def test_one_process_alone(start):
    job = start([sys.executable, CPU_PROGRAM, "lock"], 1)
    assert blames(job.hang(*QUICK), "lock", rank=None)["subject"]["process"] == job.pid
    server = start([sys.executable, "-uc", "import asyncio; print('warm'); asyncio.new_event_loop().run_forever()"], 1)
    assert server.hang(*QUICK).code == 3


def test_a_job_that_ends_meanwhile(start):
    outcome = start(["sh", "-c", "echo warm; exec sleep 4"], 1).hang()
    assert (outcome.code, outcome.out.splitlines()[0]) == (0, "The job ended while it was watched."), outcome


def test_one_turn_of_a_polling_loop_is_not_taken_for_progress(ranks):
    blames(ranks("polls_slowly").hang("--json"), "polls_slowly")


def test_two_jobs_are_judged_apart(ranks):
    outcome = cuwhy("hang", "--pid", ranks("healthy", rests=False).pid, "--pid", ranks("lock").pid, *QUICK)
    blames(outcome, "lock", saying="in job localhost:")


@pytest.mark.parametrize(("kind", "code"), [("lock", 1), ("saves", 0)])
def test_the_reports_of_several_nodes_are_joined(ranks, tmp_path, kind, code):
    pids = ranks(kind, rests=kind == "lock").pids()
    reports = [tmp_path / f"node{node}.json" for node in range(3)]
    alone = [
        cuwhy("hang", *(f"--pid={pids[rank]}" for rank in here), "--report", report, *QUICK)
        for report, here in zip(reports, [(0, 1), (2,), (3,)], strict=True)
    ]
    blames(alone[0], "others", severity="warning", saying="the job has others", rank=None)
    assert cuwhy("explain", reports[0], reports[2]).code == 3
    joined = cuwhy("explain", "--json", *reports)
    assert joined.code == code, joined
    if kind == "lock":
        blames(joined, "lock", saying="ranks 0-1, 3: waiting in all_reduce")
    reports[0].write_text(reports[0].read_text().replace('"size": 4', '"size": -4'))
    assert "damaged report" in cuwhy("explain", reports[0]).err


def test_a_program_that_is_not_python(start):
    finding = start([NATIVE, "locks"], 1).hang(*QUICK).only("rank-stalled", saying=["waiting for a lock", "main ("])
    source = CPU_PROGRAM.with_name("native_rank.cpp")
    assert (Path(finding["location"]["file"]).name, finding["location"]["line"]) == (
        source.name,
        guilty_line("locks", source),
    )
    start([NATIVE, "counts"], 1, rests=False).hang(*QUICK).quiet()


def test_a_call_that_a_stop_would_break_is_left_alone(start):
    job = start([NATIVE, "awaits"], 1)
    assert job.hang(*QUICK).code == 3
    assert (job.process.poll(), job.log.read_text()) == (None, "warm\n")


def test_a_wait_in_the_driver_is_seen_in_the_native_stack(simulated, start):
    job = start(scenario("ranks", "rank 600 waits", "rank 600 absent"), 0, **simulated.env)
    outcome = wait_until(
        lambda: (seen := job.hang(*QUICK)).code == 1 and "rank 0: waiting for the GPU" in seen.out and seen
    )
    assert outcome.only("rank-stalled", saying="rank 1 is sleeping")["location"]["function"] == "rank"


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP])
def test_whatever_happens_to_cuwhy_the_job_goes_on(ranks, ending):
    """A thread is held for microseconds, so this also waiting for just that moment."""
    rank = ranks("spins", rests=False).pids()[2]
    status = Path(f"/proc/{rank}/status")
    for _ in range(4):
        looker = subprocess.Popen([CUWHY, "hang", "--pid", str(rank), "--seconds", "0.05"], stdout=subprocess.DEVNULL)
        family = [looker.pid, *wait_until(lambda: descendants(looker.pid) or (looker.poll() is not None and [None]))]  # noqa: B023
        handles = []
        for pid in filter(None, family):
            with contextlib.suppress(ProcessLookupError):
                handles.append(os.pidfd_open(pid))
        while "TracerPid:\t0" in status.read_text() and state_of(looker.pid) not in "ZX":
            pass
        for number in (ending, signal.SIGKILL):
            for handle in handles:
                with contextlib.suppress(ProcessLookupError):
                    signal.pidfd_send_signal(handle, number)
            wait_until(lambda: state_of(rank) == "R" and "TracerPid:\t0" in status.read_text(), 20)
        looker.wait()
        for handle in handles:
            os.close(handle)


RAS_SERVER = """
import socket, sys, threading
def serve(server):
    while True:
        line, _ = server.accept()
        with open("asked", "ab") as asked:
            asked.write(line.recv(100))
        with line, open("../report") as report:
            line.sendall(report.read().encode())
if "listens" in sys.argv:
    threading.Thread(target=serve, args=[socket.create_server(("127.0.0.1", int(sys.argv[1])))]).start()
print("warm", flush=True)
threading.Event().wait()
"""
RAS_REPORT = """NCCL version 2.26.2 compiled with CUDA 12.6
Job summary
      2          2            1          4        4
Communicators... (0.001s)
    0         1         2         2         4         4   RUNNING  MISMATCH
#0-0 (b39bb4954cb933c3) MISMATCH
  Communicator ranks have different AllReduce operation counts
  3 ranks have launched up to operation 6
  Rank 1 has launched up to operation 5 -- GPU 0 managed by process {pid} on node 127.0.0.1
"""


@pytest.fixture
def ras_rank(start, tmp_path):
    port = str(free_port())

    def start_rank(*roles, rank=1):
        place = {"RANK": str(rank), "WORLD_SIZE": "4", "NCCL_RAS_ADDR": f"localhost:{port}"}
        job = start([sys.executable, "-c", RAS_SERVER, port, *roles], 1, **place)
        (tmp_path / "report").write_text(RAS_REPORT.format(pid=job.pid))
        return job

    return start_rank


def test_ras_shows_that_ranks_on_other_nodes_wait(ras_rank):
    job = ras_rank("listens")
    assert job.hang(*QUICK).only("rank-stalled", saying="while other ranks wait")["subject"]["rank"] == 1
    assert (job.log.parent / "asked").read_text() == "verbose status\n" * 2


def test_the_ras_port_of_another_process_is_not_asked(ras_rank):
    other = ras_rank("listens")
    assert "rank" not in ras_rank().hang(*QUICK).only("rank-stalled").get("subject", {})
    assert not (other.log.parent / "asked").exists()


def test_without_ptrace_it_says_what_would_allow_it_and_what_it_can_see(ranks, as_root):
    """Root without the capability may not trace a process that has it."""
    job = ranks("lock")
    outcome = run(["setpriv", "--bounding-set=-sys_ptrace", CUWHY, "hang", "--pid", job.pid, *QUICK])
    assert (outcome.code, outcome.problems) == (3, ["rank-stalled"]), outcome
    assert "--cap-add SYS_PTRACE" in "".join(outcome.unchecked.values())


def test_with_only_memory_closed_ras_still_names_the_rank(ras_rank):
    """As under Yama, /proc can be read and memory cannot."""
    job = ras_rank("listens")
    without_leak_check = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}  # which uses ptrace
    outcome = run([NATIVE, "forbids-ptrace", CUWHY, "hang", "--pid", job.pid, *QUICK], env=without_leak_check)
    assert outcome.only("rank-stalled", saying="rank 1 is waiting for a lock")["subject"]["rank"] == 1
    assert "ptrace" in outcome.unchecked["the stacks of 1 rank"]


def test_with_no_argument_it_takes_the_callers_gpu_processes_and_adds_the_gpus(node):
    node.healthy().log("NVRM: Xid (PCI:0000:1a:00): 119, Timeout after 6s of waiting for RPC response from GPU0 GSP!")
    node.own_pid_namespace = True
    nothing = node.cuwhy("hang", "--json")
    assert nothing.code == 3 and "CUDA context" in nothing.unchecked["processes"]
    holder = ["/opt/bin/holder", "context", "run", "/opt/bin/holder", "run", "/opt/bin/cuwhy", "hang", "--seconds=0.3"]
    outcome = run([*node.sandbox(), *holder])
    assert re.search(r"rank-stalled.*waiting for a child.*gsp-timeout.*GPU 0 +NVIDIA H100", outcome.out, re.S), outcome


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--pid", "x"], "not a process's id"),
        (["--pid", "99999999"], "no process 99999999"),
        (["--job", "1;id"], "not a Slurm job's id"),
        (["--job", "1", "--pid", "99999999"], "not both"),
        (["--job", "987654321"], "squeue is not on the PATH"),
        (["--pid", "99999999", "--seconds", "1e5"], "at most 3600"),
    ],
)
def test_wrong_usage(node, arguments, words):
    node.own_pid_namespace = True
    outcome = node.cuwhy("hang", *arguments)
    assert outcome.code == 2 and words in outcome.err, outcome
