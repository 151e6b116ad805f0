"""`cuwhy fix` offers only what it has seen work."""

import os

import pytest
from support.binaries import Environment, build, runpath
from support.node import SYSTEM_LIBS, Gpu
from support.outcome import cuwhy, run


def fixed(node, *arguments, **env):
    """The variables after evaluating its output in a shell."""
    outcome = node.cuwhy("fix", *arguments, **env)
    assert outcome.code == 0, outcome
    listing = run(["sh", "-c", 'eval "$0"; exec /usr/bin/env -0', outcome.out], env={"PATH": os.defpath, **env}).out
    return {name: value for name, _, value in (entry.partition("=") for entry in listing.split("\0") if entry)}


def cached(node):
    return sorted(path.name for path in node.path("/home/alice").glob(".cache/cuwhy/*"))


def test_nothing_to_fix(node):
    outcome = node.healthy().cuwhy("fix")
    assert (outcome.code, outcome.out, "nothing to fix" in outcome.err, cached(node)) == (0, "", True, [])
    assert node.cuwhy("fix", "--", "/opt/bin/holder", "context", "exit").code == 0
    assert node.cuwhy("fix", "--", "no-such-command").code == 127


@pytest.mark.parametrize("folder", ["/opt/gpu", '/opt/it\'s a `folder` "(x)"'])
def test_duplicate_copies(node, folder):
    node.healthy().install_copies(folder)
    variables = fixed(node, LD_LIBRARY_PATH=folder)
    assert variables["LD_LIBRARY_PATH"] == f"/home/alice/.cache/cuwhy/{cached(node)[0]}:{folder}"
    node.check(LD_LIBRARY_PATH=variables["LD_LIBRARY_PATH"]).quiet()
    assert fixed(node, LD_LIBRARY_PATH=folder) == variables


def test_nodes_with_different_drivers_share_a_home(node):
    node.healthy()
    for folder in ["/opt/a", "/opt/b"]:
        node.install_copies(folder)
    first, _ = (fixed(node, LD_LIBRARY_PATH=folder)["LD_LIBRARY_PATH"] for folder in ["/opt/a", "/opt/b"])
    assert len(cached(node)) == 2
    assert os.readlink(node.path(first.split(":")[0]) / "libcuda.so.1") == "/opt/a/libcuda.so.1"


def test_a_damaged_folder_in_the_cache_is_mended(node):
    node.healthy().install_copies("/opt/gpu")
    first = fixed(node, LD_LIBRARY_PATH="/opt/gpu")["LD_LIBRARY_PATH"]
    folder = node.path(first.split(":")[0])
    (folder / "libcuda.so").rename(folder / "stray")
    (folder / "libcuda.so").symlink_to("/opt/gpu/libcuda.so")
    assert fixed(node, LD_LIBRARY_PATH="/opt/gpu")["LD_LIBRARY_PATH"] == first
    assert (cached(node), sorted(os.listdir(folder))) == ([folder.name], ["libcuda.so", "libcuda.so.1"])
    node.check(LD_LIBRARY_PATH=first).quiet()


def test_a_stub_and_an_old_compat_library_behind_it(node):
    path = f"{node.healthy().install_stubs()}:/opt/other:{node.install_compat()}"
    assert fixed(node, LD_LIBRARY_PATH=path)["LD_LIBRARY_PATH"] == "/opt/other"
    command = ["/opt/bin/holder", "context", "exit"]
    assert run([*node.sandbox(env={"LD_LIBRARY_PATH": path}), *command]).code == 34
    assert node.cuwhy("fix", "--", *command, LD_LIBRARY_PATH=path).code == 0


def test_a_stale_library_in_the_loaders_cache(node):
    node.healthy().ldconfig(node.install_compat(), SYSTEM_LIBS)
    node.check(LD_LIBRARY_PATH=fixed(node)["LD_LIBRARY_PATH"]).quiet()


def test_a_driver_that_is_mounted_but_off_the_path(node):
    node.add_pci(Gpu(0)).load_module().make_nodes().install_driver("/usr/local/nvidia/lib64").in_pod()
    assert fixed(node)["LD_LIBRARY_PATH"] == "/usr/local/nvidia/lib64"


def test_a_system_library_hiding_a_wheels_own(tmp_path):
    env = Environment(tmp_path / "venv").torch()
    old = build(tmp_path / "old" / "libnvJitLink.so.12")
    variables = {"LD_LIBRARY_PATH": f"{old.parent}:/opt/other", "HOME": str(tmp_path)}
    report = cuwhy("fix", "--json", env.prefix, env=variables).report
    assert report["environment"] == {"LD_LIBRARY_PATH": f"{env.site}/nvidia/nvjitlink/lib:{old.parent}:/opt/other"}
    assert [attempt["outcome"] for attempt in report["attempts"]] == ["passed"]


def test_a_launcher_stands_for_the_active_python(tmp_path):
    env = Environment(tmp_path / "venv").torch()
    old = build(tmp_path / "old" / "libnvJitLink.so.12")
    variables = {"LD_LIBRARY_PATH": str(old.parent), "VIRTUAL_ENV": str(env.prefix), "PATH": os.defpath}
    outcome = cuwhy("fix", "--", "printenv", "LD_LIBRARY_PATH", env=variables)
    assert outcome.out.startswith(f"{env.site}/nvidia/nvjitlink/lib:")


def test_a_remedy_that_breaks_another_library_fails(tmp_path):
    def library(folder, name, symbol):
        return build(tmp_path / folder / name, f"void {symbol}() {{}}")

    needs = [library("own", "libcublas.so.12", "cublasNew"), library("path", "libcufft.so.11", "cufftNew")]
    library("path", "libcublas.so.12", "cublasOld")
    library("own", "libcufft.so.11", "cufftOld")
    source = "void use() { cublasNew(); cufftNew(); }"
    app = build(tmp_path / "app", source, runpath("$ORIGIN/own"), "-Wl,-z,now", needs=needs, program=True)
    outcome = cuwhy("fix", "--json", app, env={"LD_LIBRARY_PATH": str(tmp_path / "path")})
    assert (outcome.code, outcome.report["environment"]) == (1, {})


class TestVisibleDevices:
    @pytest.mark.parametrize(
        ("given", "expected"),
        [("[1, 2]", "1,2"), ('"0"', "0"), ("2,2", "2"), ("0;1", "0,1"), ("1-2", "1,2"), ("all", None)],
    )
    def test_what_was_meant(self, node, given, expected):
        node.healthy(Gpu(0), Gpu(1), Gpu(2))
        assert fixed(node, CUDA_VISIBLE_DEVICES=given).get("CUDA_VISIBLE_DEVICES") == expected

    def test_never_more_than_a_scheduler_gave(self, node):
        node.healthy(Gpu(0), Gpu(1), Gpu(2))
        assert node.cuwhy("fix", CUDA_VISIBLE_DEVICES="all", PBS_JOBID="7").code == 1
        node.in_slurm_job("1")
        for given in ["all", "[0,1,2]"]:
            assert fixed(node, CUDA_VISIBLE_DEVICES=given)["CUDA_VISIBLE_DEVICES"] == node.gpus[1].uuid

    def test_hiding_the_gpus_is_the_users_choice(self, node):
        node.healthy()
        assert [node.cuwhy("fix", CUDA_VISIBLE_DEVICES=value).out for value in ["", "none", "cpu"]] == [""] * 3

    def test_a_rank_keeps_its_own_gpu(self, node):
        node.healthy(Gpu(0), Gpu(1), Gpu(2)).in_slurm_job("0,1,2")
        assert fixed(node, CUDA_VISIBLE_DEVICES="cuda:2")["CUDA_VISIBLE_DEVICES"] == node.gpus[2].uuid


class TestCufile:
    @pytest.fixture(autouse=True)
    def aborting(self, node):
        node.healthy().fault("cuFileDriverOpen", "abort")
        node.library(f"{SYSTEM_LIBS}/libcufile.so.0", "cufile")

    @pytest.mark.parametrize("cure", ["CUFILE_SKIP_TOPOLOGY_DETECTION", "CUFILE_ENV_PATH_JSON"])
    def test_a_setting_that_helps(self, node, cure):
        node.driver["cufile_cured_by"] = cure
        assert cure in node.cuwhy("fix", "--json").report["environment"]

    def test_hiding_it_is_untested_until_the_command_passes(self, node):
        report = node.cuwhy("fix", "--json").report
        assert [attempt["outcome"] for attempt in report["attempts"]] == ["failed", "failed", "untested"]
        assert len(cached(node)) == 1
        assert "passed with that remedy" in node.cuwhy("fix", "--", "/opt/bin/holder", "context", "exit").err


def test_when_nothing_works(node):
    node.healthy().install_copies("/opt/gpu")
    node.fault("cuInit", 999)
    outcome = node.cuwhy("fix", LD_LIBRARY_PATH="/opt/gpu")
    assert (outcome.code, outcome.out, cached(node)) == (1, "", [])
    assert "failed: a private folder" in outcome.err
    assert "To send to your administrator" in outcome.err
    refused = node.cuwhy("fix", "--", "/opt/bin/cuwhy", "--version")
    assert (refused.code, refused.out) == (125, "")
