"""`cuwhy hang --job` under real Slurm, with three nodes on loopback."""

import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from support.cluster import Cluster, free_port
from support.holders import wait_until
from support.outcome import CUWHY
from support.ranks import CPU_PROGRAM, guilty_line

NODES = ["n1", "n2", "n3"]


class PlainNodes(Cluster):
    """Its nodes are this host, with no GPU and no hooks."""

    def write_files(self):
        super().write_files()
        path = self.folder / "slurm.conf"
        unwanted = r"\s*(NodeName|PartitionName|GresTypes|Prolog|Epilog|TaskProlog|HealthCheck\w+)="
        lines = [line for line in path.read_text().splitlines() if not re.match(unwanted, line)]
        lines += [f"NodeName={name} NodeHostname={name} NodeAddr=127.0.0.1 Port={free_port()} CPUs=2" for name in NODES]
        # Jobs of another cluster on this machine must not have the same numbers.
        lines.append(f"FirstJobId={60_000_000 + free_port()}")
        text = "\n".join([*lines, "PartitionName=all Nodes=ALL Default=YES\n"])
        path.write_text(text.replace("/spool", "/spool/%n").replace("slurmd.pid", "%n.pid"))

    def start_nodes(self):
        for name in NODES:
            self.start_daemon("slurmd", "-D", "-N", name)
        self.await_nodes()

    def start_job(self, kind, *options):
        """Two ranks on each node, which fill it. Rank 2 is on the second."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        rank = f"RANK=$SLURM_PROCID WORLD_SIZE=6 {sys.executable} -B {CPU_PROGRAM} {kind}; true"
        options = ["--parsable", "--nodes=3", "--ntasks-per-node=2", f"--chdir={folder}", "--output=log", *options]
        job = self.slurm("sbatch", *options, input=f"#!/bin/sh\nsrun sh -c '{rank}'\n")
        assert job.code == 0, job
        wait_until(lambda: (folder / "log").exists() and (folder / "log").read_text().count("warm") == 6)
        return job.out.strip()

    def hang(self, job, *options):
        return self.slurm(CUWHY, "hang", "--job", job, "--json", *options)


@pytest.fixture
def cluster(site):
    if not shutil.which("slurmctld", path="/usr/sbin"):
        pytest.skip("Slurm is not installed: run `make test-integration`")
    site.node.healthy()
    with tempfile.TemporaryDirectory(prefix="cuwhy-slurm-") as folder, PlainNodes(site, Path(folder), "") as running:
        yield running
        running.slurm("scancel", "--signal=KILL", "--full", "--partition=all")
        wait_until(lambda: running.slurm("squeue", "-h").out == "")


def test_the_guilty_rank_is_found_on_another_node(cluster):
    job = cluster.start_job("lock")
    outcome = cluster.hang(job)
    finding = outcome.only("rank-stalled", saying="ranks 0-1, 3-5: waiting in all_reduce")
    assert (finding["subject"]["rank"], finding["subject"]["host"]) == (2, "n2")
    assert finding["location"]["line"] == guilty_line("lock", CPU_PROGRAM)
    assert outcome.unchecked == {}
    assert cluster.field(job, "State") == "RUNNING"

    # From inside the job, whose variables would otherwise shape the new step.
    inside = ["srun", f"--jobid={job}", "--overlap", "--nodes=1", "--ntasks=1", CUWHY, "hang", "--job", job]
    assert cluster.slurm(*inside, "--json", "--seconds=1").only("rank-stalled")["subject"]["rank"] == 2


def test_a_save_on_one_node_is_no_hang_and_an_ended_job_is_refused(cluster):
    job = cluster.start_job("saves", "--array=7")
    cluster.hang(f"{job}_7", "--seconds=1").quiet(notes=["nccl-slow-rank"])
    cluster.slurm("scancel", job)
    wait_until(lambda: cluster.slurm("squeue", "-h").out == "")
    for name, words in {job: "it is not running, but cancelled", "59999999": "Invalid job id"}.items():
        outcome = cluster.hang(name)
        assert outcome.code == 2 and words in outcome.err, outcome
