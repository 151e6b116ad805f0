import json

import pytest
from support.node import RELEASE, SYSTEM_LIBS, Gpu
from support.outcome import cuwhy


@pytest.fixture
def save(node, tmp_path):
    folder = tmp_path / "snapshots"
    folder.mkdir()

    def saved(name, *options, change=None, **env):
        snapshot = node.cuwhy("snapshot", *options, **env).report
        if change:
            change(snapshot)
        (folder / f"{name}.json").write_text(json.dumps(snapshot))
        return folder / f"{name}.json"

    saved.folder = folder
    return saved


def differences(*files):
    return {one["what"]: one["values"] for one in cuwhy("compare", "--json", *files).report["differences"]}


class TestTwo:
    def test_what_cannot_matter_is_left_out(self, node, save):
        node.healthy()
        first = save("first", SLURM_JOB_ID="1")
        node.gpus[0].uuid = "GPU-other"
        node.gpus[0].health = {"replays": 5, "width": 8}
        outcome = cuwhy("compare", first, save("second", "--passive", SLURM_JOB_ID="2", HOME="/home/bob"))
        assert (outcome.code, "do not differ" in outcome.out) == (0, True), outcome

    def test_host_against_container(self, node, save):
        node.healthy()
        host = save("host")
        container = save("container", LD_LIBRARY_PATH=node.in_docker().install_stubs(), CUDA_MODULE_LOADING="LAZY")
        outcome = cuwhy("compare", "--json", host, container)
        outcome.only("driver-stub-loaded", saying="only on container")
        found = differences(host, container)
        assert next(iter(found.items())) == ("libcuda.so.1", ["of the driver's release", "a stub"])
        assert list(found).index("LD_LIBRARY_PATH") < list(found).index("container")
        assert "    container  a stub\n" in cuwhy("compare", host, container).out

    def test_an_upgrade_is_one_difference(self, node, save):
        node.healthy()
        yesterday = save("yesterday")
        node.remove(f"{SYSTEM_LIBS}/libcuda*", f"{SYSTEM_LIBS}/libnvidia*")
        node.load_module("590.44.01").install_driver(release="590.44.01")
        assert differences(yesterday, save("today")) == {"driver": [RELEASE, "590.44.01"]}

    def test_packages(self, node, save):
        def having(**versions):
            blank = {"build": "", "cuda": 0, "cpu_only": False, "cudnn": 0, "pins": []}
            packages = [{"name": name, "version": version, **blank} for name, version in versions.items()]
            python = {"prefix": "/venv", "interpreter": "", "conda": False, "packages": packages}
            python |= {"nvvm": False, "cufile_path": ""}
            target = {"path": "/venv", "named": False, "files": [], "problems": [], "python": python}
            return lambda snapshot: snapshot.update(programs={"targets": [target]})

        node.healthy()
        old = save("old", change=having(torch="2.4.0", triton="3.0"))
        assert differences(old, save("new", change=having(torch="2.9.0", triton="3.0", jax="0.5"))) == {
            "package torch": ["2.4.0", "2.9.0"],
            "package jax": ["not installed", "0.5"],
        }
        assert differences(old, save("bare")) == {}
        save("same", change=having(torch="2.4.0", triton="3.0"))
        (group,) = cuwhy("compare", "--json", save.folder).report["groups"]
        assert {one["what"]: one["hosts"] for one in group["odd"]} == {"package jax": ["new"], "package torch": ["new"]}


class TestFleet:
    @pytest.fixture
    def fleet(self, node, save):
        node.healthy(Gpu(0), Gpu(1))

        def add(*numbers):
            for number in numbers:
                save(f"file{number}", "--passive", "--unmasked", SLURMD_NODENAME=f"gpu{number:03}")

        add(*range(1, 6))
        return add

    def test_alike(self, fleet, save):
        outcome = cuwhy("compare", save.folder)
        assert (outcome.code, "5 nodes, none of them odd" in outcome.out) == (0, True), outcome

    def test_findings_are_grouped_and_odd_nodes_named(self, node, fleet, save):
        node.gpus[1].health = {"uncorrected": 1}
        fleet(17, 18, 19)
        node.gpus[1].health = {"milliwatts": 400_000}
        fleet(20)
        node.gpus[1].health = {}
        node.load_module("590.44.01")  # so NVML cannot name the GPUs
        fleet(21)
        outcome = cuwhy("compare", "--json", save.folder)
        found = {one["id"]: one["subject"]["host"] for one in outcome.report["findings"]}
        assert (outcome.code, found) == (1, {"ecc-uncorrectable": "gpu[017-019]", "driver-version-mismatch": "gpu021"})
        (group,) = outcome.report["groups"]
        odd = {one["what"]: (one["value"], one["hosts"]) for one in group["odd"]}
        assert odd["power limit"] == ("400 W (1), 700 W (1)", ["gpu020"])
        assert odd["driver"] == ("590.44.01", ["gpu021"])
        assert "gpu[017-019] (3 nodes)" in cuwhy("compare", save.folder).out

    def test_another_model_is_no_peer(self, node, fleet, save):
        for gpu in node.gpus:
            gpu.name, gpu.health = "NVIDIA L4", {"milliwatts": 72_000}
        fleet(6)
        groups = cuwhy("compare", "--json", save.folder).report["groups"]
        assert [(group["nodes"], group["odd"]) for group in groups] == [(5, []), (1, [])]

    def test_damaged_and_missing_snapshots_do_not_stop_the_rest(self, fleet, save):
        cut, empty, absent = (save.folder / f"gpu00{number}.json" for number in (6, 7, 8))
        cut.write_text((save.folder / "file1.json").read_text()[:500])
        empty.touch()
        outcome = cuwhy("compare", "--json", save.folder, absent, "--expect", "gpu[001-010]")
        assert (outcome.code, outcome.report["nodes"]) == (3, 5)
        assert list(outcome.unchecked) == [str(cut), str(empty), str(absent), "gpu[009-010]"]

    def test_masked_snapshots_and_namesakes_go_by_their_files(self, node, save):
        node.healthy(Gpu(0, health={"recovery": 1}))
        save("n1", "--passive")
        for name in ["n2", "n3"]:
            save(name, "--passive", "--unmasked")
        assert cuwhy("compare", "--json", save.folder).report["findings"][0]["hosts"] == ["n1", "n2", "n3"]


def test_wrong_usage(node, save):
    assert cuwhy("compare", save.folder).code == 2
    one = save("one")
    for arguments in [[], [one], [one, "absent"], ["a", "b", "c"], [one, one, "--expect", "n[1"]]:
        assert cuwhy("compare", *arguments).code == 2, arguments
