"""A real one-node Slurm cluster on loopback, whose node has the simulated driver."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

from support.holders import wait_until
from support.node import SYSTEM_LIBS
from support.outcome import BUILD, CUWHY, PROJECT, run

HOOKS = {"Prolog": "prolog", "Epilog": "epilog", "TaskProlog": "task-prolog", "HealthCheckProgram": "health"}


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class Cluster:
    """slurmd runs in a sandbox that lays the made-up machine's driver, /dev and /sys over this host's files."""

    def __init__(self, site, folder, gres):
        self.node = site.node
        self.folder = folder
        self.gres = gres
        self.daemons = []
        self.env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "SLURM_CONF": str(folder / "slurm.conf")}

    def configure(self, settings):
        """None is a site without the hooks' effects: cuwhy is not installed."""
        program = self.folder / "bin" / "cuwhy"
        program.unlink(missing_ok=True)
        if settings is not None:
            shutil.copy(CUWHY, program)
            (self.folder / "etc" / "cuwhy.toml").write_text(settings)

    def write_files(self):
        folder = self.folder
        folder.chmod(0o755)
        for name in ["bin", "etc", "state", "spool"]:
            (folder / name).mkdir()
        for name in ["passwd", "group", "nsswitch.conf", "hosts"]:
            shutil.copy(f"/etc/{name}", folder / "etc")
        for point in HOOKS.values():
            (folder / f"cuwhy-{point}").symlink_to(PROJECT / "deploy/slurm/cuwhy-hook")
        self.node.install_driver("/driver").remove(f"{SYSTEM_LIBS}/*")
        self.node.ldconfig("/driver")
        shutil.copy(self.node.path("/etc/ld.so.cache"), folder / "etc")
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        (folder / "gres.conf").write_text(self.gres)
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # which, unused, needs no cgroup mounted
        shipped = (PROJECT / "deploy/slurm/slurm.conf").read_text().replace("/etc/slurm", str(folder))
        (folder / "slurm.conf").write_text(
            f"""
            {shipped.replace("HealthCheckInterval=300", "HealthCheckInterval=0")}
            ClusterName=test
            SlurmctldHost={socket.gethostname().split(".")[0]}(127.0.0.1)
            SlurmctldPort={free_port()}
            SlurmdPort={free_port()}
            CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
            SlurmUser=root
            AuthInfo=socket={folder}/munge.socket
            StateSaveLocation={folder}/state
            SlurmdSpoolDir={folder}/spool
            SlurmctldPidFile={folder}/slurmctld.pid
            SlurmdPidFile={folder}/slurmd.pid
            ProctrackType=proctrack/pgid
            TaskPlugin=task/none
            MpiDefault=none
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            SlurmdParameters=config_overrides
            ReturnToService=1
            GresTypes=gpu
            NodeName=n1 NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:2
            PartitionName=all Nodes=n1 Default=YES
        """.replace("nohold_on_prolog_fail", "nohold_on_prolog_fail,batch_sched_delay=0,sched_interval=1")
        )

    def on_node(self):
        node = self.node
        node.describe_driver()
        command = [
            "bwrap",
            "--die-with-parent",
            "--bind",
            node.root,
            "/",
            *node.proc_mounts(),
            "--bind",
            self.folder / "etc",
            "/etc",
        ]
        for name in ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", PROJECT, BUILD]:
            command += ["--ro-bind-try", name, name]
        command += ["--bind", self.folder, self.folder, "--bind", self.folder / "bin", "/usr/local/bin"]
        for name in ["/dev/null", "/dev/urandom", "/dev/zero", "/dev/full"]:
            command += ["--dev-bind", name, name]
        return [str(word) for word in command]

    def start_daemon(self, *command):
        with open(self.folder / "daemons.log", "a") as log:
            self.daemons.append(subprocess.Popen([str(word) for word in command], env=self.env, stdout=log, stderr=log))

    def await_nodes(self):
        wait_until(lambda: self.slurm("sinfo", "-h", "-o", "%T").out.strip() == "idle", 30)

    def start_nodes(self):
        # slurmd wants character devices when it starts, and the simulator files that it can map.
        for gpu, device in zip(self.node.gpus, ["full", "zero"], strict=True):
            self.node.link(f"/dev/nvidia{gpu.minor}", device)
        self.start_daemon(*self.on_node(), "slurmd", "-D", "-N", "n1")
        self.await_nodes()
        self.node.make_nodes()

    def __enter__(self):
        self.write_files()
        folder = self.folder
        self.start_daemon(
            "munged",
            "--foreground",
            "--force",
            f"--socket={folder}/munge.socket",
            f"--key-file={folder}/munge.key",
            f"--pid-file={folder}/munge.pid",
            f"--seed-file={folder}/munge.seed",
        )
        try:
            wait_until((folder / "munge.socket").exists)
            self.start_daemon("slurmctld", "-D")
            self.start_nodes()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.slurm("scancel", "--partition=all")
        for daemon in reversed(self.daemons):
            daemon.terminate()
            daemon.wait()
        print(Path(self.folder / "daemons.log").read_text())

    def slurm(self, *command, **options):
        return run(command, env=self.env, **options)

    def submit(self, script):
        job = self.slurm(
            "sbatch", "--parsable", "--gres=gpu:1", f"--chdir={self.folder}", input=f"#!/bin/sh\n{script}\n"
        )
        assert job.code == 0, job
        return job.out.strip()

    def field(self, job, name):
        return self.slurm("squeue", "-h", "-t", "all", "-j", job, "-O", name).out.strip()

    def output(self, job):
        path = self.folder / f"slurm-{job}.out"
        return path.read_text() if path.exists() else ""

    def finish(self, job):
        """Waits until the epilog is over too, and gives the exit status."""
        wait_until(lambda: self.field(job, "State") in ("COMPLETED", "FAILED", "CANCELLED"))
        return int(self.field(job, "exit_code")) >> 8

    def node_state(self):
        return self.slurm("sinfo", "-h", "-o", "%T: %E").out.strip()
