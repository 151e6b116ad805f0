"""The tracer under ThreadSanitizer, in programs with several threads."""

import pytest
from support.outcome import BUILD, PROJECT, run
from support.tracing import scenario

TRACER = BUILD / "tests" / "threads" / "tracer_tsan.so"
WORKERS = BUILD / "bin" / "workers"
MODES = pytest.mark.parametrize("options", [[], ["--guard"], ["--fence"]], ids=["plain", "guard", "fence"])

pytestmark = pytest.mark.skipif(not TRACER.exists(), reason="needs the sanitized tracer: run `make test-threads`")


@pytest.fixture
def sanitized(simulated):
    """Runs a command with the sanitized tracer in place of the one that cuwhy wrote, and asserts no race."""
    runtime = run(["g++", "-print-file-name=libtsan.so"]).out.strip()
    swap = 'cp --remove-destination "$0" "$LD_PRELOAD" && LD_PRELOAD="$LD_PRELOAD:$1" && shift && exec "$@"'

    def trace(command, *options):
        # GCC's runtime cannot start under the wider address randomisation of newer kernels.
        words = ["setarch", "--addr-no-randomize", "sh", "-c", swap, TRACER, runtime, *command]
        outcome = simulated(words, *options, TSAN_OPTIONS=f"suppressions={PROJECT}/tests/threads/suppressions.txt")
        assert "ThreadSanitizer" not in outcome.err, outcome.err
        assert outcome.code == 0, outcome
        return outcome

    return trace


def test_threads_that_load_the_driver(sanitized):
    sanitized([WORKERS, "load"])


@MODES
def test_threads_that_launch_kernels(sanitized, options):
    assert sanitized([WORKERS, "work"], *options).problems == []


@MODES
def test_threads_that_use_stale_handles(sanitized, options):
    assert "stale-handle" in sanitized([WORKERS, "stale"], *options).problems


def test_threads_that_overrun(sanitized):
    assert "buffer-overrun" in sanitized([WORKERS, "overrun"], "--guard").problems


@MODES
def test_python_threads(sanitized, options):
    assert sanitized(scenario("threads"), *options).problems == []
