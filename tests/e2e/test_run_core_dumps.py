"""What --fence makes of the driver's core dump. The simulator sends one that the test builds."""

import subprocess
import sys

import pytest
from support.core_dumps import assemble, core_dump
from support.outcome import Outcome
from support.tracing import PROGRAMS, Traced

PROGRAM = """import driver as d
d.start()
fill, innocent, _, _ = d.kernels()
kernel = d.peek() if {access!r} == "read" else fill
other = d.allocate(4000)
memory = d.allocate(4000)
print(memory, flush=True)
input()
d.launch(kernel, other, 4000)
d.launch(innocent, other, 4000)
d.launch(innocent, other, 4000)
d.launch(kernel, memory + {start}, {size})
d.launch(kernel, other, 4000)
print(d.wait())
"""


@pytest.fixture
def stray(simulated, tmp_path):
    """Has a kernel reach `offset`. The dump's threads are at `seen`, counted from the allocation's start."""

    def trace(access, offset, seen, mode="--fence", **dump):
        name = "_Z4peekPcjjj" if access == "read" else "_Z4fillPcjjj"
        cubin, script = assemble(tmp_path, name), tmp_path / "main.py"
        script.write_text(PROGRAM.format(access=access, start=min(offset, 0), size=max(offset, 0) + 1))
        simulated.env |= {"SIM_CORE_DUMP": str(tmp_path / "dump"), "PYTHONPATH": str(PROGRAMS)}
        with simulated.start([sys.executable, script], mode) as job:
            start = int(job.stdout.readline())
            addresses = [0 if at is None else start + at for at in seen]
            (tmp_path / "dump").write_bytes(core_dump(cubin, access, addresses, **dump))
            out, err = job.communicate("\n")
        assert out == "700\n", "the wait must fail, though the driver lets it succeed"
        done = subprocess.CompletedProcess(job.args, job.returncode, out, err)
        return Traced(Outcome(done), simulated.report)

    return trace


@pytest.mark.parametrize(
    ("access", "offset", "mode", "words", "line"),
    [
        ("read", 4000, "--fence", "read just past the end of an allocation of 4000 bytes", 2),
        ("write", 20000, "--fence", "wrote 16000 bytes past the end of an allocation of 4000 bytes", 3),
        ("read", -4, "--fence=before", "read 4 bytes before the start of an allocation of 4000 bytes", 2),
    ],
)
def test_the_line_the_thread_and_the_distance(stray, access, offset, mode, words, line):
    outcome = stray(access, offset, [0, 3996, offset, 2 * offset], mode)
    finding = outcome.only("buffer-overrun", saying=[words, "thread: (34,0,0) of block (3,0,0)", "*at"])
    assert (finding["confidence"], finding["location"]["line"]) == ("confirmed", line)
    assert "main.py:12 in" in outcome.evidence("launched")[0]
    assert "main.py:6 in" in outcome.evidence("allocated")[0]


@pytest.mark.parametrize(("half", "words"), [(1, "read just past the end of"), (0, "read outside")])
def test_a_load_that_overwrote_half_of_its_address(stray, half, words):
    outcome = stray("read", 4000, [3996, 4000], overwrites=half)
    outcome.only("buffer-overrun", saying=f"{words} an allocation of 4000 bytes")
    assert "main.py:6 in" in outcome.evidence("allocated")[0]


def test_a_write_whose_thread_has_ended(stray):
    finding = stray("write", 4000, []).only("buffer-overrun", saying=["wrote outside an allocation", "run --guard"])
    assert (finding["confidence"], finding["location"]["line"]) == ("likely", 3)


def test_a_null_pointer_is_no_overrun(stray):
    assert stray("write", 4000, [None]).only("illegal-memory-access")["location"]["line"] == 3


def test_an_assertion_is_still_one(stray):
    stray("write", 4000, [], exception=12).only("device-assert", saying="kernel fill")
