"""`cuwhy explain` on hung jobs: real ones of four ranks, and made-up ones of other shapes."""

import gzip
import json
import os
import pickle
import re
import shutil
import tarfile

import pytest
from support.hung_jobs import Call, Job, as_2_2, as_2_3, as_json, as_pickle, label
from support.outcome import PROJECT, all_text, cuwhy

REAL = PROJECT / "tests" / "logs" / "hangs"
# Four groups of four neighbours, and four groups across them.
GRID = {f"{1 + n}": list(range(4 * n, 4 * n + 4)) for n in range(4)} | {
    f"{5 + n}": [*range(n, 16, 4)] for n in range(4)
}
SOURCES = {"log": {"dumps": False}, "dumps": {"log": False}, "both": {}}


def explain(*paths):
    return cuwhy("explain", "--json", *paths)


def verdict(outcome):
    """The first finding's cause, its ranks and its line."""
    finding = outcome.report["findings"][0]
    subject = finding.get("subject", {})
    ranks = subject.get("ranks", [subject["rank"]] if "rank" in subject else [])
    return finding["id"], ranks, finding.get("location", {}).get("line")


def words(outcome):
    return "\n".join(all_text(outcome.report))


def grid_steps(rank, count=6):
    return [Call(group=f"{1 + rank // 4}", line=20), Call(group=f"{5 + rank % 4}", shape=(64, 64), line=30)] * count


def flat(size=8, odd=5, calls=(), steps=10, **options):
    """All make one more call than `steps`. In its place the odd rank makes `calls`."""
    return Job(size, lambda rank: [Call()] * steps + (list(calls) if rank == odd else [Call()]), **options)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("stuck", ("rank-stalled", [2], 26)),
        ("stuck/job.log", ("rank-stalled", [2], None)),
        ("size", ("collective-mismatch", [1], 26)),
        ("size/job.log", ("collective-mismatch", [1], None)),
        ("kernel", ("rank-stalled", [], 26)),
        ("kernel/job.log", ("rank-stalled", [], 26)),
        ("uneven", ("rank-failed-first", [1], 26)),
        ("uneven/job.log", ("rank-failed-first", [1], None)),
        ("raises", ("rank-failed-first", [2], 25)),
        ("ras/stuck.txt", ("rank-stalled", [2], None)),
        ("ras/uneven.txt", ("rank-failed-first", [1], None)),
    ],
)
def test_real_jobs(path, expected):
    outcome = explain(REAL / path)
    assert verdict(outcome) == expected, outcome
    assert len(outcome.problems) == 1 or not expected[1], outcome


@pytest.mark.parametrize("path", ["healthy", "ras/size.txt", "ras/kernel.txt"])
def test_real_files_that_show_nothing(path):
    explain(REAL / path).quiet()


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("ahead", [0, 3])
def test_a_stalled_rank_is_found_through_other_groups(tmp_path, source, ahead):
    job = Job(16, lambda rank: grid_steps(rank, 3 if rank == 9 else 6), GRID, ahead)
    outcome = explain(job.write(tmp_path, **SOURCES[source]))
    assert verdict(outcome)[:2] == ("rank-stalled", [9]), outcome
    assert outcome.problems == ["rank-stalled"]


def test_ranks_that_have_not_timed_out_yet_are_not_blamed(tmp_path):
    job = Job(16, lambda rank: grid_steps(rank, 3 if rank == 9 else 6), GRID)
    (tmp_path / "job.log").write_text(job.log(ranks=[0, 4, 12]))
    assert verdict(explain(tmp_path)) == ("rank-stalled", [], None)
    assert verdict(explain(job.write(tmp_path, log=False))) == ("rank-stalled", [9], 20)


@pytest.mark.parametrize("source", SOURCES)
def test_a_wrong_size_in_a_subgroup_is_given_in_the_jobs_numbering(tmp_path, source):
    def program(rank):
        calls = grid_steps(rank)
        calls[7] = calls[7].but(shape=(64, 32), line=31) if rank == 14 else calls[7]
        return calls

    outcome = explain(Job(16, program, GRID).write(tmp_path, **SOURCES[source]))
    assert verdict(outcome) == ("collective-mismatch", [14], None if source == "log" else 31), outcome
    outcome.only("collective-mismatch", saying=["collective 4 of group 7", "2048", "4096"])


@pytest.mark.parametrize(
    ("call", "saying"),
    [
        (Call("broadcast", line=44), "called broadcast"),
        (Call(dtype="Half", line=44), "1024 Half elements"),
        (Call("all_reduce_barrier", shape=(1,), line=44, completes=True), "called barrier"),
    ],
)
def test_both_lines_of_a_mismatch(tmp_path, call, saying):
    outcome = explain(flat(calls=[call]).write(tmp_path))
    assert verdict(outcome) == ("collective-mismatch", [5], 44)
    outcome.only("collective-mismatch", saying=[saying, "train.py:44", "train.py:10"])


def test_a_mismatch_that_did_not_hang(tmp_path):
    done = Call(completes=True)
    job = Job(
        4, lambda rank: [done] * 3 + [done.but(operation="broadcast", line=7) if rank == 0 else done] + [done] * 9
    )
    outcome = explain(job.write(tmp_path, log=False))
    assert verdict(outcome) == ("collective-mismatch", [0], 7)
    outcome.only("collective-mismatch", saying="results may be wrong")


def test_of_two_ranks_that_differ_only_a_parallel_group_tells_which_is_wrong(tmp_path):
    assert verdict(explain(flat(2, 1, [Call(shape=(3,))]).write(tmp_path / "a")))[:2] == ("collective-mismatch", [])
    job = Job(4, lambda rank: [Call(group="12"[rank // 2], shape=(9 if rank == 2 else 8,))], {"1": [0, 1], "2": [2, 3]})
    assert verdict(explain(job.write(tmp_path / "b")))[:2] == ("collective-mismatch", [2])


def test_a_call_that_only_one_rank_makes(tmp_path):
    job = Job(4, lambda rank: [Call()] * 5 + [Call(line=50)] * (rank == 0))
    assert verdict(explain(job.write(tmp_path))) == ("collective-mismatch", [0], 50)


@pytest.mark.parametrize("ahead", [0, 2])
def test_a_rank_in_the_wrong_group(tmp_path, ahead):
    def program(rank):
        return grid_steps(rank, 2) + [Call("all_reduce_barrier", line=60)] * (rank == 6) + grid_steps(rank)

    assert verdict(explain(Job(16, program, GRID, ahead).write(tmp_path))) == ("collective-mismatch", [6], 60)


def pipeline(rank, steps=4):
    stages = [1, 3, 5, 7]
    if rank not in stages:
        return []
    receives = [Call("recv", "1", peer=rank - 2, line=70)] * (rank > 1)
    return (receives + [Call("send", "1", peer=rank + 2, line=71)] * (rank < 7)) * steps


def test_a_stalled_stage_of_a_pipeline(tmp_path):
    job = Job(8, lambda rank: pipeline(rank, 2 if rank == 3 else 4), {"1": [1, 3, 5, 7]})
    outcome = explain(job.write(tmp_path))
    assert verdict(outcome)[:2] == ("rank-stalled", [3])
    assert "recv of 1024 Float elements from rank 5" in words(outcome)
    assert verdict(explain(tmp_path / "job.log"))[:2] == ("rank-stalled", [])


def test_two_ranks_that_both_receive_first(tmp_path):
    job = Job(2, lambda rank: [Call("recv", peer=1 - rank), Call("send", peer=1 - rank)], ahead=1)
    outcome = explain(job.write(tmp_path))
    assert verdict(outcome)[:2] == ("collective-mismatch", [])
    outcome.only("collective-mismatch", saying="ranks 0-1 wait for each other")


def test_a_transfer_of_two_sizes(tmp_path):
    job = Job(2, lambda rank: [Call(["send", "recv"][rank], peer=1 - rank, shape=(8 + rank,))])
    explain(job.write(tmp_path)).only("collective-mismatch", saying=["send of 8", "recv of 9"])


def batched(dump):
    """A batch's calls stay scheduled, and an entry after them has its state."""
    entries = []
    for entry in dump["entries"]:
        entries += [{**entry, "state": "scheduled", "retired": False}] * entry["is_p2p"]
        entries.append({**entry, "profiling_name": "nccl:coalesced", "input_sizes": []} if entry["is_p2p"] else entry)
    return as_pickle({**dump, "entries": entries})


def test_batches_of_transfers(tmp_path):
    groups = {"1": [1, 3, 5, 7]}
    explain(Job(8, pipeline, groups).write(tmp_path / "a", log=False, encode=batched)).quiet()
    job = Job(8, lambda rank: pipeline(rank, 2 if rank == 5 else 4), groups)
    assert verdict(explain(job.write(tmp_path / "b", encode=batched)))[:2] == ("rank-stalled", [5])


@pytest.mark.parametrize("buffer", [1, 3, 7])
def test_ring_buffers_that_have_wrapped(tmp_path, buffer):
    job = Job(16, lambda rank: [Call(), *grid_steps(rank, 9 if rank == 2 else 12)], GRID)
    assert verdict(explain(job.write(tmp_path, buffer=buffer))) == ("rank-stalled", [2], 20)


@pytest.mark.parametrize(
    "encode",
    [as_json, as_2_2, as_2_3, lambda dump: pickle.dumps(dump, 5), lambda dump: gzip.compress(as_pickle(dump))],
    ids=["json", "2.2", "2.3", "protocol 5", "gzip"],
)
def test_other_formats(tmp_path, encode):
    assert verdict(explain(flat().write(tmp_path / "a", log=False, encode=encode)))[:2] == ("rank-stalled", [5])
    wrong = flat(calls=[Call(shape=(2,))]).write(tmp_path / "b", log=False, encode=encode)
    assert verdict(explain(wrong))[:2] == ("collective-mismatch", [5])
    explain(flat(odd=None).write(tmp_path / "c", log=False, encode=encode)).quiet()


def test_dumps_named_pkl_in_an_archive_beside_other_pickles(tmp_path):
    folder = flat().write(tmp_path / "job", log=False)
    for path in list(folder.iterdir()):
        path.rename(path.with_suffix(".pkl"))
    (folder / "labels_1.pkl").write_bytes(pickle.dumps(["CUDA error: out of memory"] * 9, 0))
    with tarfile.open(tmp_path / "job.tgz", "w:gz") as archive:
        archive.add(folder, "job")
    outcome = explain(tmp_path / "job.tgz")
    assert (outcome.only("rank-stalled")["subject"], list(outcome.unchecked)) == ({"rank": 5}, ["1 binary file"])


def test_healthy_dumps_stay_quiet(tmp_path):
    def program(rank):
        uneven = [Call("all_to_all", shape=(rank + 1,)), Call(group=f"{1 + rank // 4}", shape=(rank // 4 + 1,))]
        return grid_steps(rank) + uneven

    explain(Job(16, program, GRID).write(tmp_path, log=False, without=[3], buffer=5)).quiet()


def test_dumps_of_a_running_job_stay_quiet(tmp_path):
    for rank in range(4):
        (tmp_path / f"trace_{rank}").write_bytes(as_pickle(flat(4, 3, steps=10 + 2 * rank).dump(rank)))
    explain(tmp_path).quiet()


def test_a_job_that_finished_did_not_hang(tmp_path):
    (flat().write(tmp_path, log=False) / "job.log").write_text("Training completed\n")
    assert explain(tmp_path).quiet().report["ending"]["kind"] == "finished"


def test_a_missing_dump_is_evidence(tmp_path):
    outcome = explain(flat().write(tmp_path, without=[5]))
    assert outcome.only("rank-stalled", saying=["no dump", "rests on silence"])["subject"] == {"rank": 5}


def test_missing_dumps_of_innocent_ranks_do_not_hide_the_guilty_one(tmp_path):
    assert verdict(explain(flat().write(tmp_path, without=[0, 1]))) == ("rank-stalled", [5], 10)


def test_half_of_the_files_name_no_rank(tmp_path):
    outcome = explain(flat().write(tmp_path, without=[4, 5, 6, 7]))
    assert verdict(outcome)[:2] == ("rank-stalled", [])
    assert "of all ranks, from every node" in words(outcome)


def test_a_dump_of_an_earlier_run_is_left_out(tmp_path):
    flat().write(tmp_path, without=[5])
    earlier = Job(8, lambda _rank: [Call("broadcast", delay=-86_400)] * 30)
    (tmp_path / "trace_5").write_bytes(as_pickle(earlier.dump(5)))
    assert explain(tmp_path).only("rank-stalled", saying="of an earlier run")["subject"] == {"rank": 5}


@pytest.mark.parametrize("cut", [0, 2])
def test_a_dump_cut_anywhere_leaves_the_answer(tmp_path, cut):
    shutil.copytree(REAL / "stuck", tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.log"))
    path = tmp_path / f"comm_lib_trace_rank_{cut}"
    whole = path.read_bytes()
    for size in range(0, len(whole), 97):
        path.write_bytes(whole[:size])
        assert verdict(explain(tmp_path))[:2] == ("rank-stalled", [2]), size
    assert "cut short" in words(explain(tmp_path))


@pytest.mark.parametrize(
    ("usual", "odd", "expected"),
    [
        ({"started": True}, {}, ("rank-stalled", [3])),
        ({"started": True}, {"started": True}, ("nccl-network-unreachable", [])),
        ({}, {"delay": 640}, ("nccl-slow-rank", [3])),
        ({}, {"delay": 200}, ("rank-stalled", [])),
    ],
    ids=["a kernel that never ends", "the fabric", "a straggler", "late but in time"],
)
def test_every_rank_made_the_call(tmp_path, usual, odd, expected):
    job = Job(4, lambda rank: [Call(), Call(completes=False, **(odd if rank == 3 else usual))])
    assert verdict(explain(job.write(tmp_path)))[:2] == expected


def old_timeout(rank, elements=1):
    return (
        f"[E ProcessGroupNCCL.cpp:475] [Rank {rank}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9, "
        f"OpType=ALLGATHER, NumelIn={elements}, NumelOut={4 * elements}, Timeout(ms)=1800000) ran for 1800341 ms\n"
    )


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([old_timeout(0), old_timeout(1), old_timeout(2)], ("rank-stalled", [3])),
        ([old_timeout(1), old_timeout(2)], ("rank-stalled", [])),
        ([old_timeout(0), old_timeout(1), old_timeout(2, 5), old_timeout(3)], ("collective-mismatch", [2])),
        ([old_timeout(rank % 4, 1 + rank // 4) for rank in range(8)], ("rank-stalled", [])),
    ],
    ids=["one is silent", "two are silent", "sizes", "two groups"],
)
def test_logs_that_name_no_group(lines, expected):
    assert verdict(cuwhy("explain", "--json", input="".join(lines)))[:2] == expected


def test_ranks_that_pytorch_itself_names():
    barrier = "[rank0]: RuntimeError: [Rank 0]: Ranks 1, 3 failed to pass monitoredBarrier in 30000 ms"
    assert verdict(cuwhy("explain", "--json", input=barrier))[:2] == ("rank-stalled", [1, 3])
    lines = [
        f"[rank{4 + own}]: RuntimeError: Detected mismatch between collectives on ranks. Rank {own} is running "
        f"collective: CollectiveFingerPrint(SequenceNumber=9), but Rank {other} is running collective: Other\n"
        for own, other in [(0, 2), (1, 2), (2, 0)]
    ]
    assert verdict(cuwhy("explain", "--json", input="".join(lines)))[:2] == ("collective-mismatch", [6])
    assert verdict(cuwhy("explain", "--json", input=lines[0]))[:2] == ("collective-mismatch", [])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("DistStoreError: Timed out after 601 seconds waiting for clients. 3/4 clients joined.", "at the store"),
        ("DistBackendError: [1] is setting up NCCL, but store->get('0') got error: wait timeout", "to set up NCCL"),
    ],
)
def test_a_timeout_outside_a_collective_is_not_called_one(line, words):
    text = cuwhy("explain", input=line).out
    assert words in text
    assert "a collective timed out" not in text


def test_groups_that_share_a_name_are_kept_apart(tmp_path):
    job = Job(
        4, lambda rank: [Call(group="ab"[rank // 2], shape=(rank // 2,), completes=False)], {"a": [0, 1], "b": [2, 3]}
    )
    job.write(tmp_path, encode=lambda dump: as_json(dump).replace(b'"b"', b'"a"'))
    (tmp_path / "job.log").write_text(job.log().replace("GUID b", "GUID a"))
    for path in [tmp_path, tmp_path / "job.log"]:
        assert verdict(explain(path))[:2] == ("rank-stalled", [])


def test_a_group_that_was_made_again(tmp_path):
    earlier = flat(odd=None, steps=30).dump(0)["entries"]
    flat().write(tmp_path, log=False, encode=lambda dump: as_pickle({**dump, "entries": earlier + dump["entries"]}))
    assert verdict(explain(tmp_path)) == ("rank-stalled", [5], 10)


def test_a_ranks_own_error_explains_its_absence(tmp_path):
    flat().write(tmp_path)
    log = tmp_path / "job.log"
    log.write_text(
        "[rank5]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n" + log.read_text()
    )
    explain(tmp_path).only("oom-own-process", saying="rank 5 never reached collective 11")


def test_a_file_for_each_rank(tmp_path):
    lines = flat(16, 11, [Call(shape=(7,))]).log().splitlines(keepends=True)
    for rank in range(16):
        (tmp_path / f"{rank}.err").write_text("".join(line for line in lines if line.startswith(label(rank))))
    assert verdict(explain(tmp_path))[:2] == ("collective-mismatch", [11])


def test_two_ras_reports_tell_a_hang_from_progress():
    report = (REAL / "ras" / "stuck.txt").read_text()
    cuwhy("explain", "--json", input=report).only("rank-stalled", "warning", saying="cuwhy hang --pid 1491")
    cuwhy("explain", "--json", input=report * 2).only("rank-stalled")
    cuwhy("explain", "--json", input=report + re.sub(r"operation (\d)", r"operation 9\1", report)).quiet()


def test_ras_shows_different_calls():
    other = (
        "  Communicator ranks have different Broadcast operation counts\n  3 ranks have not launched any operations\n"
        "  Rank 2 has launched up to operation 1 -- GPU 0 managed by process 1491 on node 127.0.0.1\n"
    )
    report = (REAL / "ras" / "stuck.txt").read_text().rstrip() + "\n" + other
    assert verdict(cuwhy("explain", "--json", input=report * 2))[:2] == ("collective-mismatch", [2])


LOADING = [("wait", "threading.py", 355), ("__next__", "torch/utils/data/dataloader.py", 9), ("load", "data.py", 12)]
REDUCING = [("all_reduce", "torch/distributed/distributed_c10d.py", 3068), ("step", "train.py", 26)]
READING_LOSS = [("step", "train.py", 27)]


def spied(pid, frames):
    stack = "".join(f"    {name} ({file}:{line})\n" for name, file, line in [*frames, ("<module>", "train.py", 99)])
    return (
        f"Process {pid}: python -u train.py --lora-rank 64\nPython v3.12.3 (/usr/bin/python3.12)\n\n"
        f'Thread {pid} (idle): "MainThread"\n{stack}Thread 7 (idle): "Thread-1"\n    wait (threading.py:359)\n'
    )


def spied_json(pid, frames):
    stack = [{"name": name, "filename": file, "line": line} for name, file, line in frames]
    return json.dumps([{"pid": pid, "thread_id": 1, "thread_name": "MainThread", "owns_gil": False, "frames": stack}])


@pytest.mark.parametrize("form", [spied, spied_json])
@pytest.mark.parametrize("others", [REDUCING, READING_LOSS])
def test_the_odd_stack(tmp_path, form, others):
    for rank in range(4):
        (tmp_path / f"rank{rank}.txt").write_text(form(100 + rank, LOADING if rank == 2 else others))
    (tmp_path / "worker.txt").write_text(form(7, [("_worker_loop", "torch/utils/data/_utils/worker.py", 3)]))
    assert verdict(explain(tmp_path)) == ("rank-stalled", [2], 12)


def test_stacks_that_are_alike_or_moving_stay_quiet():
    cuwhy("explain", "--json", input="".join(spied(pid, REDUCING) for pid in range(4))).quiet()
    looks = [spied(pid, LOADING if pid == 2 else frames) for frames in (REDUCING, READING_LOSS) for pid in range(4)]
    cuwhy("explain", "--json", input="".join(looks)).quiet()


@pytest.mark.parametrize("other", ["stuck/job.log", "ras/stuck.txt", "stuck"])
def test_a_stack_is_matched_to_its_rank_by_its_pid(tmp_path, other):
    (tmp_path / "stacks.txt").write_text(spied(1486, READING_LOSS) + spied(1491, LOADING))
    assert verdict(explain(REAL / other, tmp_path)) == ("rank-stalled", [2], 12)


class Creates:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    (tmp_path / "trace_0").write_bytes(as_pickle({"pg_config": {}, "entries": Creates(tmp_path / "ran")}))
    outcome = explain(tmp_path / "trace_0")
    assert (outcome.code, (tmp_path / "ran").exists()) == (2, False)
    assert "more than plain data" in outcome.err


@pytest.mark.parametrize(
    ("name", "content", "saying"),
    [
        ("trace", as_pickle({"pg_config": {}}), "its rank at the end of its name"),
        ("trace_0", b"\x80\x02U\x09pg_config" + b"(" * 99, "damaged"),
        ("trace_0", b"\x80\x02U\x09pg_configr\xff\xff\xff\x7f", "damaged"),
        ("trace_0", b"\x80\x02U\x09pg_config" + b"]" * 2_000_001, "more than 16000000 values or 2000000 lists"),
        ("trace_0", b'{"pg_config":' + b"[" * 99, "deeper than 64"),
        ("trace_0", b'{"pg_config": oops, "entries": []}', "damaged at byte"),
    ],
    ids=["unnumbered", "marks", "memo", "lists", "nesting", "not json"],
)
def test_bad_dumps(tmp_path, name, content, saying):
    (tmp_path / name).write_bytes(content)
    outcome = explain(tmp_path / name)
    assert (outcome.code, outcome.out) == (2, "")
    assert saying in outcome.err


def test_a_list_that_holds_itself(tmp_path):
    entries = []
    entries.append(entries)
    (tmp_path / "trace_0").write_bytes(as_pickle({"pg_config": {}, "entries": entries}))
    explain(tmp_path).quiet()
