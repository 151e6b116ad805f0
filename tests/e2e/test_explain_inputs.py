"""`cuwhy explain` on folders, archives, many files and floods."""

import bz2
import gzip
import json
import lzma
import shutil

import pytest
from support.job_logs import OOM, of_rank, steps, traceback
from support.outcome import PROJECT, cuwhy

FAULT = traceback(OOM).encode()


def explain(*paths, **options):
    return cuwhy("explain", "--json", *paths, **options)


@pytest.fixture
def job(tmp_path):
    folder = tmp_path / "job"
    (folder / "logs").mkdir(parents=True)
    (folder / "logs" / "rank0.log").write_text(steps(5))
    (folder / "logs" / "rank1.log.gz").write_bytes(gzip.compress(FAULT))
    (folder / "logs" / "rank2.log").touch()
    (folder / "logs" / "again").symlink_to(folder)
    (folder / "model.pt").write_bytes(b"CUDA error: device-side assert triggered")
    (folder / "events.tfevents").write_bytes(bytes(range(32)) * 99)
    return folder


def assert_is_the_job(outcome):
    finding = outcome.only("oom-own-process")
    assert (finding["subject"]["rank"], finding["evidence"][0]["file"].endswith("logs/rank1.log.gz")) == (1, True)
    assert list(outcome.unchecked) == ["2 binary files"]


def test_a_folder(job):
    assert_is_the_job(explain(job))


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive(job, tmp_path, form):
    (job / "logs" / "again").unlink()
    assert_is_the_job(explain(shutil.make_archive(tmp_path / "packed", form, job)))


def zstd(data):
    """One frame with one stored block."""
    return b"\x28\xb5\x2f\xfd\x00\x58" + (len(data) << 3 | 1).to_bytes(3, "little") + data


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress, zstd])
def test_a_packed_log(tmp_path, compress):
    (tmp_path / "log").write_bytes(compress(FAULT))
    explain(tmp_path / "log").only("oom-own-process")


@pytest.mark.parametrize(("content", "code"), [(b"\xfd7zXZ\0", 3), (bytes(range(32)) * 99, 3), (b"", 0)])
def test_an_unreadable_file_among_clean_ones(tmp_path, content, code):
    (tmp_path / "clean").write_text(steps(3))
    (tmp_path / "bad").write_bytes(content)
    assert explain(tmp_path / "clean", tmp_path / "bad").code == code


def test_a_folder_with_no_text(tmp_path):
    outcome = explain(tmp_path)
    assert (outcome.code, "no text" in outcome.err) == (2, True)


def test_a_snapshot_is_judged_as_a_machine():
    explain(PROJECT / "examples" / "duplicate-copies.json").only("driver-duplicate-copies", saying="from the snapshot")


def test_thousands_of_reports_are_grouped(tmp_path):
    report = cuwhy("--json", "--from", PROJECT / "examples" / "duplicate-copies.json").report
    for node in range(4096):
        report["findings"][0]["subject"] = {"host": f"node{node}"}
        (tmp_path / f"{node}.json").write_text(json.dumps(report))
    assert len(explain(tmp_path).only("driver-duplicate-copies")["subject"]["hosts"]) == 4096


def test_a_report_carries_its_events(tmp_path):
    log = of_rank(3, traceback(OOM, top="search") + steps(9))
    (tmp_path / "report.json").write_text(explain(input=log).out)
    finding = explain(tmp_path / "report.json").only("oom-own-process", "warning")
    assert (finding["events"][0]["outcome"], finding["subject"], finding["location"]["line"]) == (
        "survived",
        {"rank": 3},
        42,
    )


def test_a_report_with_sorted_keys_is_still_a_report(tmp_path):
    check = cuwhy("--json", "--from", PROJECT / "examples" / "duplicate-copies.json").report
    for report in check, explain(input=of_rank(3, traceback(OOM))).report:
        (tmp_path / "saved.json").write_text(json.dumps(report))
        (tmp_path / "sorted.json").write_text(json.dumps(report, sort_keys=True, indent=2))
        saved, in_order = (explain(tmp_path / name).report["findings"] for name in ("saved.json", "sorted.json"))
        assert [found["summary"] for found in in_order] == [found["summary"] for found in saved] != []


def test_another_tools_findings_are_a_log():
    assert explain(input='{"findings": ["CUDA error: out of memory"]}').report["schema"] == 1


def test_the_order_of_the_files_does_not_matter(tmp_path):
    paths = [tmp_path / "a", tmp_path / "b"]
    for rank, path in enumerate(paths):
        path.write_text(f"2026-01-05 09:30:0{1 - rank} node{rank}:1:2 [0] [rank{rank}] CUDA error 700\n")
    for order in (paths, paths[::-1]):
        subject = explain(*order).only("illegal-memory-access")["subject"]
        assert subject == {"host": "node1", "rank": 1, "ranks": [0, 1], "hosts": ["node0", "node1"]}


def test_one_new_error_in_a_flood_is_found_with_its_line(tmp_path):
    flood = "".join(of_rank(rank, f"CUDA error 700 at step {rank * 7}") for rank in range(64)) * 4000
    odd = of_rank(70, traceback("RuntimeError: CUDA error: no kernel image is available for execution on the device"))
    (tmp_path / "log").write_text(flood + odd + flood)
    findings = {one["id"]: one for one in explain(tmp_path / "log").report["findings"]}
    assert findings["illegal-memory-access"]["subject"]["ranks"] == list(range(64))
    found = findings["arch-unsupported"]
    assert (found["evidence"][0]["line"], found["location"]["line"]) == (256_006, 42)
