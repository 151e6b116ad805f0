"""What every way of installing must give, away from the checkout."""

import os

from support.outcome import PROJECT, run

DIST = PROJECT / "dist"
COPIES = PROJECT / "examples" / "duplicate-copies.json"
FAULT = "CUDA error: an illegal memory access was encountered"
PACKAGE_TEST = f"""
import importlib.metadata, importlib.resources, sys, cuwhy
assert cuwhy.program() == sys.prefix + "/bin/cuwhy"
assert cuwhy.explain(RuntimeError({FAULT!r}))["findings"][0]["id"] == "illegal-memory-access"
assert importlib.resources.files("cuwhy").joinpath("py.typed").is_file()
installed = importlib.metadata.distribution("cuwhy")
assert [(one.group, one.value) for one in installed.entry_points] == [("pytest11", "cuwhy.pytest_plugin")]
assert (installed.requires, installed.metadata["Requires-Python"]) == (None, ">=3.8")
print("cuwhy", installed.version)
"""


def only(pattern):
    (found,) = DIST.glob(pattern)
    return found


def succeeds(*command, **options):
    outcome = run(command, **options)
    assert outcome.code == 0, outcome
    return outcome.out


def assert_works(program, folder):
    options = {"cwd": folder, "env": {"PATH": os.defpath}}
    run([program, "--json", "--from", COPIES], **options).only("driver-duplicate-copies")
    run([program, "explain", "--json", "-"], input=FAULT, **options).only("illegal-memory-access")
    traced = run([program, "run", "--", "sh", "-c", "grep -c cuwhy-tracer /proc/$$/maps"], **options)
    assert (traced.code, int(traced.out) > 0) == (0, True), traced


def assert_has_manuals(prefix, zsh_folder="site-functions"):
    assert list(prefix.glob("share/man/man1/cuwhy.1*"))
    assert "complete -F" in (prefix / "share/bash-completion/completions/cuwhy").read_text()
    assert (prefix / "share/zsh" / zsh_folder / "_cuwhy").read_text().startswith("#compdef cuwhy")
    assert (prefix / "share/cuwhy/schema/report.json").exists()


def assert_works_from_python(prefix, folder):
    """Without the environment on PATH, as in a notebook's kernel."""
    python, options = prefix / "bin" / "python", {"cwd": folder, "env": {"PATH": os.defpath}}
    assert succeeds(python, "-c", PACKAGE_TEST, **options) == succeeds(python, "-m", "cuwhy", "--version", **options)
