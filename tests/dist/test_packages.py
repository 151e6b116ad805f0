"""What `make dist` leaves, used away from the checkout."""

import re
import shutil
import sys

import pytest
from support.installed import COPIES, DIST, assert_has_manuals, assert_works, only, succeeds
from support.node import SYSTEM_LIBS
from support.outcome import BUILD, PROJECT, run
from support.tracing import embedded_tracer

PROGRAM = DIST / "cuwhy"
SYSROOT = PROJECT / "build" / "toolchain" / "x86_64-conda-linux-gnu" / "sysroot"
GLIBC = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "ld-linux-x86-64.so.2"}


def test_it_is_under_12_mb():
    assert PROGRAM.stat().st_size < 12_000_000


def test_the_notices_name_each_library():
    named = re.findall(r"==== cuwhy contains (\S+),.*\n\n\s*[^=\s]", (DIST / "THIRD-PARTY.txt").read_text())
    assert {"bzip2", "libarchive", "libbacktrace", "liblzma", "pcre2", "zlib", "zstd"} <= set(named)


@pytest.mark.parametrize("part", ["program", "tracer"])
def test_it_needs_only_glibc_2_17(part, tmp_path):
    file = PROGRAM if part == "program" else embedded_tracer(tmp_path, PROGRAM)
    dynamic = succeeds("readelf", "--dynamic", file)
    assert {"libc.so.6"} <= set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic)) <= GLIBC
    assert not re.search("RPATH|RUNPATH", dynamic)
    versions = re.findall(r"Name: (\w+?)_([\d.]+)", succeeds("readelf", "--version-info", file))
    assert {library for library, _ in versions} == {"GLIBC"}
    assert max(tuple(map(int, number.split("."))) for _, number in versions) <= (2, 17)
    assert re.search(r"GNU_STACK.* RW ", succeeds("readelf", "--wide", "--segments", file))
    assert str(PROJECT).encode() not in file.read_bytes()


class TestOnGlibc217:
    """A root that holds that glibc, the simulator and nothing else."""

    @pytest.fixture
    def old(self, node):
        node.healthy()
        for name in GLIBC:
            node.write(f"/lib64/{name}", (SYSROOT / "lib64" / name).read_bytes(), 0o755)
        shutil.copy(PROGRAM, node.path("/work"))
        node.host_libraries = False
        node.env["LD_LIBRARY_PATH"] = SYSTEM_LIBS
        assert "version 2.17" in run([*node.sandbox(), "/lib64/libc.so.6"]).out
        return lambda *arguments: run([*node.sandbox(), "/work/cuwhy", *arguments])

    def test_check(self, node, old):
        assert old().out.startswith("CUDA works: a test kernel ran")
        node.install_copies("/opt/gpu")
        node.env["LD_LIBRARY_PATH"] = f"/opt/gpu:{SYSTEM_LIBS}"
        old("--json").only("driver-duplicate-copies", saying="304")

    def test_explain_and_compare(self, node, old):
        node.write("/work/log", "CUDA error: an illegal memory access was encountered\n")
        old("explain", "--json", "log").only("illegal-memory-access")
        for name in "abc":
            assert old("snapshot", "-o", f"{name}.json").code == 0
        assert old("compare", "--json", ".").quiet().report["nodes"] == 3

    @pytest.mark.parametrize("mode", [[], ["--guard"]])
    def test_run(self, old, mode):
        assert "no CUDA fault" in old("run", *mode, "--", "/opt/bin/holder", "context", "exit").err
        assert "error[stale-handle]" in old("run", *mode, "--", "/opt/bin/linked", "stale").err

    def test_with_its_loader_as_the_command(self):
        loader = [SYSROOT / "lib64" / "ld-linux-x86-64.so.2", "--library-path", SYSROOT / "lib64"]
        run([*loader, PROGRAM, "--json", "--from", COPIES]).only("driver-duplicate-copies")


def test_the_file_alone(tmp_path):
    assert_works(shutil.copy(PROGRAM, tmp_path), tmp_path)


def test_it_is_the_program_that_the_other_tests_run(tmp_path):
    succeeds("strip", "-o", tmp_path / "stripped", BUILD / "bin" / "cuwhy")
    code = [succeeds("readelf", "--hex-dump=.text", file) for file in (PROGRAM, tmp_path / "stripped")]
    assert code[0] == code[1]


def test_the_deb(tmp_path):
    database = tmp_path / "var" / "lib" / "dpkg"
    for name in ["updates", "info"]:
        (database / name).mkdir(parents=True)
    (database / "status").write_text(
        "Package: libc6\nStatus: install ok installed\nVersion: 2.17-1\nArchitecture: amd64\n"
        "Maintainer: none\nDescription: stand-in\n"
    )
    dpkg = ["dpkg", f"--root={tmp_path}", f"--log={tmp_path}/log", "--force-not-root", "--force-bad-path"]
    # A slim image's settings leave manuals out.
    succeeds(*dpkg, "--path-include=*", "--install", only("cuwhy_*_amd64.deb"))
    installed = tmp_path / "usr" / "bin" / "cuwhy"
    assert installed.read_bytes() == PROGRAM.read_bytes()
    assert_works(installed, tmp_path)
    assert_has_manuals(tmp_path / "usr", "vendor-completions")
    succeeds(*dpkg, "--remove", "cuwhy")
    assert not installed.exists()


def test_the_wheel(tmp_path):
    succeeds(sys.executable, "-m", "venv", tmp_path)
    pip = [tmp_path / "bin" / "pip", "--disable-pip-version-check"]
    succeeds(*pip, "install", "--no-index", only("cuwhy-*-manylinux*.whl"))
    installed = tmp_path / "bin" / "cuwhy"
    assert installed.read_bytes() == PROGRAM.read_bytes()
    assert_works(installed, tmp_path)
    assert_has_manuals(tmp_path)
    succeeds(*pip, "uninstall", "--yes", "cuwhy")
    assert not installed.exists()


def test_make_install_from_a_clone(tmp_path):
    if run(["git", "-C", PROJECT, "rev-parse", "HEAD"]).code != 0:
        pytest.skip("this is no git checkout")
    clone, prefix = tmp_path / "clone", tmp_path / "a prefix"
    succeeds("git", "clone", "--quiet", PROJECT.as_uri(), clone)
    succeeds("make", "-C", clone, "install", f"PREFIX={prefix}", timeout=1800)
    shutil.rmtree(clone)
    assert_works(prefix / "bin" / "cuwhy", tmp_path)
    assert_has_manuals(prefix)
