"""A made-up machine with processes on it, a syslog, and stand-ins for Slurm's commands."""

import json
import shutil
import socket
import threading
from pathlib import Path

from support.holders import Holders
from support.node import libraries_of


class Syslog:
    """Listens at the machine's /dev/log. It reads at once, since a full socket would block the sender."""

    def __init__(self, node):
        self.path = str(node.path("/dev/log"))
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(self.path)
        self.lines = []
        self.drained = threading.Semaphore(0)
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self):
        while line := self.socket.recv(1 << 16):
            self.drained.release() if line == b"mark" else self.lines.append(line)

    def take(self):
        """The events since the last call."""
        self.socket.sendto(b"mark", self.path)
        self.drained.acquire()
        lines, self.lines = self.lines, []
        return [json.loads(line[line.index(b"{") :]) for line in lines if b"cuwhy[" in line]


class Site(Holders):
    """Everything runs as real root, so that the sandboxes can see into each other."""

    def __init__(self, node):
        super().__init__()
        self.node = node
        self.logged = Syslog(node).take

    def start(self, *steps, cgroup=None, **env):
        pids = super().start([*self.node.sandbox(real_root=True, env=env), "/opt/bin/holder", *steps])
        for pid in pids if cgroup else []:
            self.node.write_proc(f"{pid}/cgroup", cgroup + "\n")
        return pids

    def cuwhy(self, *arguments, **env):
        return self.node.cuwhy(*arguments, real_root=True, **env)

    def who(self, *arguments):
        return self.cuwhy("who", "--json", *arguments)

    def reap(self, *arguments):
        return self.cuwhy("reap", "--json", *arguments)

    def hide_unreadable_processes(self):
        """Even root may be denied some of this host's processes, which are no part of the made-up machine."""
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                (folder / "root").readlink()
            except PermissionError:
                self.node.mounts += ["--tmpfs", folder / "fd"]
            except OSError:
                continue

    def fake_slurm(self, squeue="", scontrol="   State=IDLE ThreadsPerCore=1"):
        """Each prints the text given; None makes it fail, and "hang" hang. Calls of scontrol are recorded."""
        for name in [Path("/bin/sh"), *map(Path, libraries_of("/bin/sh"))]:
            if not self.node.path(str(name)).exists():
                shutil.copy(name, self.node.folder(str(name.parent)))
        for name, answer in {"squeue": squeue, "scontrol": scontrol}.items():
            action = {None: "echo no controller; exit 1", "hang": "kill -STOP $$"}.get(answer, f"echo '{answer}'")
            self.node.write(f"/usr/bin/{name}", f'#!/bin/sh\necho "$*" >>/sim/state/{name}\n{action}\n', 0o755)

    def slurm_calls(self):
        calls = self.node.path("/sim/state/scontrol")
        return calls.read_text().splitlines() if calls.exists() else []
