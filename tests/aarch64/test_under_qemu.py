"""The cross-compiled program, tracer and simulator, under qemu-user."""

import pytest
from support.outcome import BUILD, CUWHY, PROJECT, run
from support.schemas import validated

QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]


def cuwhy(*arguments, **options):
    return run([*QEMU, CUWHY, *arguments], **options)


def test_it_is_built_for_aarch64():
    assert "AArch64" in run(["readelf", "--file-header", CUWHY]).out
    assert cuwhy("--version").out.startswith("cuwhy ")


def test_a_snapshot_from_another_architecture():
    cuwhy("--json", "--from", PROJECT / "examples" / "duplicate-copies.json").only("driver-duplicate-copies")


def test_a_log_with_bytes_that_a_signed_char_would_make_negative():
    cuwhy("explain", "--json", input="größe ✗\nCUDA error: device-side assert triggered\n").only("device-assert")


def test_libraries_are_read_as_its_own(node):
    node.in_docker().remove("/sys", "/dev")
    node.write("/usr/lib/aarch64-linux-gnu/libc.so.6")  # which makes that a default folder
    node.install_copies("/usr/lib/aarch64-linux-gnu")
    assert cuwhy("--json", "--root", node.root).problems == ["driver-duplicate-copies"]


def test_the_probe_runs_a_kernel(simulated):
    outcome = cuwhy("snapshot", env=simulated.env)
    assert outcome.report["probes"]["cuda"]["report"]["trial"]["passed"], outcome


@pytest.mark.parametrize("mode", [[], ["--guard"]])
def test_the_tracer(simulated, mode):
    # qemu cannot follow an exec, so the program gets one of its own, which passes the preload on.
    program = [*QEMU, BUILD / "bin" / "linked", "stale"]
    cuwhy("run", *mode, "--report", simulated.report, "--", *program, env=simulated.env, cwd=simulated.folder)
    finding = validated(simulated.report.read_text())["findings"][0]
    assert finding["id"] == "stale-handle"
    assert "reset_device()" in str(finding["evidence"])
