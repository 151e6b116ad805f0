"""`cuwhy explain` on the sample logs, in every form that they come in."""

import csv
import gzip
import json
import re
import sys
import textwrap

import pytest
from support.outcome import CUWHY, PROJECT, cuwhy, run

LOGS = PROJECT / "tests" / "logs"
CASES = [
    {**case, "path": index.parent / case["file"]}
    for index in sorted(LOGS.rglob("index.tsv"))
    for case in csv.DictReader(index.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
]
# Each is "### CAUSE: TITLE" and then a few lines. The causes are model-labelled.
WORDINGS = [
    pytest.param(heading.split(":")[0], text, id=heading)
    for path in sorted((LOGS / "wordings").glob("*.txt"))
    for heading, text in (case.split("\n", 1) for case in path.read_text().split("### ")[1:])
]

FILLER = "2026-01-05 09:30:44 [rank0] step 17 loss 0.4123 on cuda:0\n" * 40_000
TIMEOUT = "[rank{0}]:[E105 09:40:00.1] [Rank {0}] Watchdog caught collective operation timeout: WorkNCCL\n"


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines()).encode()


def wrapped(split):
    """Tables and listings are left whole, as a wide terminal would show them."""
    return each_line(lambda line: line if re.match(r"[|+]|[-lc][-r][-w]", line) else "\n".join(split(line)))


FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "colour": each_line(lambda line: re.sub(r"(?i)(cuda|error|nvidia)", "\x1b[01;31m\x1b[K\\1\x1b[m", line)),
    "progress bar": each_line(lambda line: f" 10%|#  | 1/10\r 20%|## | 2/10\r{line}"),
    "bad bytes": lambda text: b"\0\0\xff\xfe\n".join([b"start", text.encode()]),
    "timestamps": each_line(lambda line: f"2026-01-05T09:30:44.123456789Z {line}"),
    "quoted": each_line(lambda line: f"> {line}"),
    "compose": each_line(lambda line: f"trainer-1  | {line}"),
    "syslog": each_line(lambda line: f"Jan  5 09:30:44 node01 python[42]: {line}"),
    "ci": each_line(lambda line: f"test\tRun tests\t2026-01-05T09:30:44.1234567Z {line}"),
    "json lines": each_line(lambda line: json.dumps({"log": line + "\n", "stream": "stderr"})),
    "notebook": lambda text: json.dumps({"cells": [{"outputs": [{"text": text.splitlines(True)}]}]}, indent=1).encode(),
    "web page": each_line(lambda line: " ".join(line.split())),
    "terminal": wrapped(lambda line: [line[at : at + 80] for at in range(0, len(line), 80)]),
    "mail": wrapped(lambda line: textwrap.wrap(line, 76, break_long_words=False, break_on_hyphens=False)),
    "quoted mail": lambda text: FORMS["quoted"](FORMS["mail"](text).decode()),
    "curly quotes": each_line(lambda line: re.sub(r'"(.*?)"', r"“\1”", line).replace("'", "\u2019")),
    "deep in a long log": lambda text: (FILLER + text + FILLER).encode(),
}


def explain(*texts, tmp_path, options=()):
    paths = [tmp_path / f"{number}.log" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode() if isinstance(text, str) else text)
    return cuwhy("explain", "--json", *options, *paths)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_sample(case, tmp_path):
    text = case["path"].read_text()
    outcome = cuwhy("explain", "--json", input=text)
    right = {case["cause"], *case["also_right"].split(",")}
    if case["cause"] == "none":
        assert (outcome.code, outcome.problems) == (0, [])
    else:
        right |= set(outcome.problems) if case["cause"] == "any" else set()
        assert right & set(outcome.problems[: 1 if case["decidable"] == "yes" else 3]), outcome.problems
        first = outcome.report["findings"][0]
        assert first["id"] in right or first["confidence"] != "confirmed"
        assert first["fix"]
        assert 1 <= first["evidence"][0]["line"] <= len(text.splitlines())
        assert not case.get("says") or re.search(case["says"], cuwhy("explain", input=text).out)
    differing = {
        name: found
        for name, form in FORMS.items()
        if (found := explain(form(text), tmp_path=tmp_path).problems) != outcome.problems
    }
    assert differing == {}, outcome.problems


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cuda runtime error (59) at THCTensorCopy.c:20", "device-assert"),
        ("CUDA error 77 in kernel.cu", "illegal-memory-access"),
        ("cudaGetDeviceCount returned 38", "visible-devices-empty"),
        ("CUDA failure 700", "illegal-memory-access"),
        ("cuLaunchKernel failed with error 701", "launch-config-invalid"),
        ("RuntimeError: CUDA error: invalid resource handle", "stale-handle"),
        ("CUDA error: operation not supported", "cuda-error-unexplained"),
        ("CUDA error 997", "cuda-error-unexplained"),
        ("CUBLAS_STATUS_EXECUTION_FAILED", "cuda-error-unexplained"),
        ("NVRM: Xid (PCI:0000:01:00): 275, something new", "cuda-error-unexplained"),
        (
            "========= Invalid __global__ write of size 4\n=========  and is 1 bytes after the nearest allocation",
            "buffer-overrun",
        ),
        ("[Rank 0]: Ranks 1 failed to pass monitoredBarrier in 2000 ms", "rank-stalled"),
        ("    HW Power Brake Slowdown           : Active", "gpu-throttled"),
        ("name, clocks_event_reasons.hw_thermal_slowdown\nA100, Not Active\nA100, Active", "gpu-throttled"),
        ("Performance State : P0\nLink Width\n  Max   : 16x\n  Current   : 4x", "pcie-degraded"),
        ("ECC Errors\n  Volatile\n    DRAM Uncorrectable   : 2", "ecc-uncorrectable"),
        ("root@5d1c7e9a2b40:/# ./app\nError occurred in CUDA_CALL: 35", "container-no-gpu"),
        ("$ CUDA_VISIBLE_DEVICES=2 ./app\ncudaErrorNoDevice\nGPU 0: T4 (UUID: GPU-1a)", "visible-devices-invalid"),
        ("CUDA_VISIBLE_DEVICES=\ncudaErrorNoDevice", "visible-devices-empty"),
    ],
)
def test_other_wordings(text, cause):
    assert cuwhy("explain", "--json", input=text).problems[:1] == [cause]


@pytest.mark.parametrize(
    "text",
    [
        "HTTP error 700, exit code 35, request failed: 100",
        "OSError: [Errno 22] Invalid argument: '/data/cuda/x'",
        "numpy: out of memory",
        "if (err == cudaErrorNoDevice) {",
        "cudaEventQuery returned cudaErrorNotReady",
        "CUDA error: 0",
        "CUDA_VISIBLE_DEVICES=\nstep 1",
        "Link Width\n  Max : 16x\n  Current : 8x\nPerformance State : P8",
        "ECC Errors\n  Aggregate\n    DRAM Uncorrectable   : 2",
        "nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32",
        "$ locate libcuda.so\n/usr/local/cuda/lib64/stubs/libcuda.so",
    ],
)
def test_near_misses(text):
    outcome = cuwhy("explain", input=text)
    assert (outcome.code, outcome.out.splitlines()[0]) == (0, "No CUDA problem shows in this text.")


@pytest.mark.parametrize(("cause", "text"), WORDINGS)
def test_wording(cause, text):
    outcome = cuwhy("explain", "--json", input=text)
    assert outcome.problems[:1] == ([] if cause == "none" else [cause]), outcome


def test_scary_lines_get_a_note():
    cuwhy("explain", "--json", LOGS / "none--tf-factory-registration.log").quiet(["harmless-message"] * 2)


def test_several_causes_are_listed_with_the_command_that_tells_them_apart():
    findings = cuwhy("explain", "--json", input="Error occurred in CUDA_CALL: 35").report["findings"]
    assert [found["confidence"] for found in findings] == ["possible"] * 3
    assert findings[0]["fix"][0].endswith("\n  cuwhy")
    assert findings[0]["fix"][1].startswith("if it is this one: update the driver")


@pytest.mark.parametrize("death", ["[rank2]: KeyError: 'labels'\n", "srun: error: node07: task 2: Killed\n"])
def test_one_ranks_death_outranks_the_timeouts(tmp_path, death):
    outcome = explain("nranks 6\n" + TIMEOUT.format(0) + TIMEOUT.format(1), death, tmp_path=tmp_path)
    finding = outcome.only("rank-failed-first", saying="ranks 0-1)")
    assert (finding["subject"]["rank"], finding["evidence"][0]["file"], finding["evidence"][0]["line"]) == (
        2,
        str(tmp_path / "1.log"),
        1,
    )
    assert list(outcome.unchecked) == ["ranks 3-5"]


def test_the_first_fault_among_files_goes_by_the_clock(tmp_path):
    late = "2026-01-05 09:31:00 [rank0] CUDA error: out of memory\n"
    early = "2026-01-05 09:30:00 node07:11:12 [3] [rank3] CUDA error: invalid configuration argument\n"
    first = explain(late, early, tmp_path=tmp_path).report["findings"][0]
    assert (first["id"], first["subject"]) == ("launch-config-invalid", {"host": "node07", "rank": 3})


def test_cuwhys_own_reports(tmp_path):
    def report(example, host, time):
        content = cuwhy("--json", "--from", PROJECT / "examples" / example).report
        content["findings"][0].update(subject={"host": host}, time=time)
        return json.dumps(content)

    outcome = explain(report("gke-by-hand.json", "a", 20), report("duplicate-copies.json", "b", 10), tmp_path=tmp_path)
    assert [(found["id"], found["subject"]["host"]) for found in outcome.report["findings"]] == [
        ("driver-duplicate-copies", "b"),
        ("container-no-gpu", "a"),
    ]
    assert "damaged report" in explain('{"schema": 1, "verdict": "ok"}', tmp_path=tmp_path).err


def test_here_settles_it(node):
    node.healthy().write("/work/error.txt", "Error occurred in CUDA_CALL: 35")
    node.cuwhy("explain", "--json", "--here", "error.txt", LD_LIBRARY_PATH=node.install_compat()).only(
        "driver-library-shadowed", saying="error 35"
    )
    assert "does not show it now" in node.cuwhy("explain", "--here", "error.txt").out


def test_an_error_is_found_among_lines_that_all_state_a_fact(tmp_path):
    chatter = "rank=0 world_size=8 train error 0.25\n" * 60_000
    assert (
        explain(chatter + "CUDA error 710\n" + chatter, tmp_path=tmp_path).only("device-assert")["evidence"][0]["line"]
        == 60_001
    )


def test_line_numbers_hold_deep_in_a_log_and_in_an_endless_line(tmp_path):
    error = "CUDA error: device-side assert triggered"
    for text, line in [(FILLER * 3 + error, 120_001), ("\n" + "step 1 " * 1_000_000 + error + " step 2" * 9000, 2)]:
        assert explain(text, tmp_path=tmp_path).only("device-assert")["evidence"][0]["line"] == line


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "it is empty"),
        (CUWHY.read_bytes()[:9000], "binary"),
        (b"\xfd7zXZ\0", "damaged"),
        (b"\x1f\x8b\x08junk", "damaged gzip"),
    ],
    ids=["empty", "binary", "xz", "gzip"],
)
def test_unreadable_input(tmp_path, content, words):
    outcome = explain(content, tmp_path=tmp_path)
    assert (outcome.code, outcome.out) == (2, "")
    assert words in outcome.err
    beside_a_good_one = explain(content, "cudaErrorAssert", tmp_path=tmp_path)
    assert (beside_a_good_one.problems, words in beside_a_good_one.unchecked["a file"]) == (["device-assert"], True)


def test_a_missing_file_and_a_cut_archive(tmp_path):
    assert cuwhy("explain", tmp_path / "none").code == 2
    outcome = explain(gzip.compress(b"cudaErrorAssert\n" + FILLER.encode())[:-200], tmp_path=tmp_path)
    assert (outcome.problems, len(outcome.unchecked)) == (["device-assert"], 1)


@pytest.mark.parametrize("form", ["text", "json", "markdown"])
def test_quoted_text_stays_text(tmp_path, form):
    (tmp_path / "log").write_bytes(b"\x1b]0;title\a cudaErrorAssert \xc2\x9b2J \xff <img src=x> ```\n")
    text = run([CUWHY, "explain", "--format", form, tmp_path / "log"]).out
    assert "cudaErrorAssert" in text
    assert not re.search("[\x1b\x9b]", text)
    assert form != "markdown" or not re.search(r"(?<!\\)<img|```", text)


@pytest.mark.parametrize("label", ["", "[rank3]: ", "ERROR 05-01 10:00:00 [engine.py:448] "])
@pytest.mark.parametrize(
    ("statement", "problems"),
    [
        ('"CUDA error: an illegal memory access was encountered" in None', []),
        ('raise RuntimeError("CUDA error: device-side assert " + "triggered")', ["device-assert"]),
    ],
)
def test_an_exception_group(tmp_path, label, statement, problems):
    (tmp_path / "serve.py").write_text(f"""import asyncio
async def step(): {statement}
async def other(): raise KeyError(1)
async def main():
    async with asyncio.TaskGroup() as group: group.create_task(step()); group.create_task(other())
asyncio.run(main())""")
    log = textwrap.indent(run([sys.executable, tmp_path / "serve.py"]).err, label)
    outcome = cuwhy("explain", "--json", input=log)
    assert outcome.problems == problems, outcome
    assert [one["location"]["line"] for one in outcome.report["findings"]] == [2] * len(problems)


def test_the_report_does_not_replace_the_log(tmp_path):
    (tmp_path / "job.log").write_text("CUDA error: out of memory")
    (tmp_path / "latest").symlink_to("job.log")
    outcome = cuwhy("explain", tmp_path / "latest", "-o", tmp_path / "job.log")
    assert (outcome.code, "also to be read" in outcome.err) == (2, True), outcome
    assert (tmp_path / "job.log").read_text() == "CUDA error: out of memory"


def test_an_exception_group_that_ends_with_an_interrupt():
    code = """if True:
        def attempt(error):
            try: raise error
            except BaseException as caught: return caught
        fault = RuntimeError("CUDA error: device-side assert " + "triggered")
        raise BaseExceptionGroup("tasks", [attempt(fault), attempt(KeyboardInterrupt())])"""
    assert cuwhy("explain", "--json", input=run([sys.executable, "-c", code]).err).problems == ["device-assert"]
