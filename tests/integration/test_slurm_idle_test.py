"""The health check's test of an idle node, under real Slurm."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.burns import small_gpus, under_load
from support.cluster import Cluster
from support.holders import wait_until
from support.node import EXCLUSIVE
from support.outcome import BUILD


@pytest.fixture
def cluster(site):
    if not shutil.which("slurmctld", path="/usr/sbin"):
        pytest.skip("Slurm is not installed: run `make test-integration`")
    small_gpus(site.node, 2, compute_mode=EXCLUSIVE).folder("/run")
    with (
        tempfile.TemporaryDirectory(prefix="cuwhy-slurm-") as folder,
        Cluster(site, Path(folder), "Name=gpu File=/dev/nvidia[0-1]\n") as running,
    ):
        yield running


def start_health_check(cluster, seconds):
    cluster.configure(f'[slurm]\nreap = "gpu"\ndrain = true\ntest_every_hours = 24\ntest_seconds = {seconds}\n')
    return subprocess.Popen(
        [*cluster.on_node(), cluster.folder / "cuwhy-health"], env=cluster.env | {"SLURMD_NODENAME": "n1"}
    )


@pytest.mark.parametrize("gpus", [0, 1])
def test_it_gives_way_to_a_job(site, cluster, gpus):
    with start_health_check(cluster, 15):
        wait_until(site.node.contexts_made)
        work = ["--gres=gpu:1", BUILD / "bin" / "holder", "context", "exit"] if gpus else ["sleep", "2"]
        assert cluster.slurm("srun", "--chdir=/", *work).code == 0
    assert [event.get("gave_way") for event in site.logged() if event["event"] == "slurm-test"] == [True]
    assert "drain" not in cluster.node_state()


def test_a_bad_sm_drains_the_node(site, cluster):
    under_load(site.node, 1, bad_sm__tensor=3)
    start_health_check(cluster, 0.01).wait()
    assert cluster.node_state() == f"drained: cuwhy: gpu-wrong-results on {site.node.gpus[1].uuid} under test"
