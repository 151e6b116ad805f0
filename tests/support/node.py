"""A made-up machine: a folder that bubblewrap turns into the root, with the simulated driver installed in it."""

import functools
import os
import re
import shutil
import subprocess
import sysconfig
import time
from dataclasses import asdict, dataclass, field

from support.outcome import BUILD, CUWHY, run

RELEASE = "580.65.06"
KERNEL = "6.8.0-50-generic"
SYSTEM_LIBS = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}"
EXCLUSIVE = 3
# What NVML says of a sound, idle GPU; tests/sim/nvml.cpp has the other keys. None is a query that is not supported.
SOUND = {"recovery": 0, "ecc": 1, "uncorrected": 0, "remap_pending": 0, "remap_failed": 0, "replays": 0, "clocks": 1}
SOUND |= {"milliwatts": 700_000, "width": 16, "widest": 16, "busy": 0, "p2p_status": 0}


@dataclass
class Gpu:
    number: int
    minor: int = -1
    name: str = "NVIDIA H100 80GB HBM3"
    device_id: int = 0x2330
    bound_to: str = "nvidia"
    total_mib: int = 81559
    reserved_mib: int = 616
    ownerless_mib: int = 0
    compute_mode: int = 0
    mig: bool = False
    instances: list = field(default_factory=list)
    health: dict = field(default_factory=dict)

    def __post_init__(self):
        self.minor = self.number if self.minor < 0 else self.minor
        self.bus = 0x1A + 0x10 * self.number
        self.address = f"0000:{self.bus:02x}:00.0"
        self.uuid = f"GPU-{str(self.number + 1) * 8}-aaaa-bbbb-cccc-0123456789ab"


@functools.cache
def libraries_of(*programs):
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=True, env={"PATH": os.defpath})
    return sorted(set(re.findall(r"(/\S+) \(0x", listing.stdout)))


class Node:
    """Starts as bare metal with no GPU and no driver."""

    def __init__(self, folder):
        self.root = folder / "root"
        self.proc = folder / "proc"
        self.env = {"HOME": "/home/alice"}
        self.driver = {}
        self.gpus = []
        self.mounts = []
        self.shm_mib = 1024
        self.own_pid_namespace = False
        self.host_libraries = True
        for name in ["dev", "sys/bus/pci/devices", "sys/module", "sim/state", "work", "tmp", "home/alice"]:
            self.folder(name)
        self.path("sim/state").chmod(0o1777)
        self.write("/etc/passwd", "root:x:0:0::/root:/bin/sh\nalice:x:1000:1000::/home/alice:/bin/sh\n")
        self.write("/etc/os-release", 'PRETTY_NAME="Ubuntu 24.04.1 LTS"\nID=ubuntu\nID_LIKE=debian\n')
        self.write("/etc/hostname", "gpu017\n")
        (self.proc / "driver").mkdir(parents=True)
        self.write_proc("devices", "Character devices:\n  1 mem\n")
        self.write_proc("cpuinfo", "flags\t\t: fpu sse2\n")
        self.write_proc("version", f"Linux version {KERNEL}\n")
        self.write_proc("sys/kernel/osrelease", KERNEL + "\n")

    def path(self, name):
        return self.root / name.lstrip("/")

    def folder(self, name):
        self.path(name).mkdir(parents=True, exist_ok=True)
        return self.path(name)

    def write(self, name, content="", mode=0o644):
        self.folder(os.path.dirname(name))
        self.path(name).unlink(missing_ok=True)
        self.path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        self.path(name).chmod(mode)

    def link(self, name, target):
        self.folder(os.path.dirname(name))
        self.path(name).unlink(missing_ok=True)
        self.path(name).symlink_to(target)

    def remove(self, *patterns):
        for pattern in patterns:
            for path in list(self.root.glob(pattern.lstrip("/"))):
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()

    def write_proc(self, name, text):
        (self.proc / name).parent.mkdir(parents=True, exist_ok=True)
        (self.proc / name).write_text(text)

    def add_pci(self, *gpus):
        self.gpus += gpus
        for gpu in gpus:
            folder = f"/sys/bus/pci/devices/{gpu.address}"
            for name, value in {"vendor": 0x10DE, "class": 0x030200, "device": gpu.device_id}.items():
                self.write(f"{folder}/{name}", f"{value:#06x}\n")
            if gpu.bound_to:
                self.link(f"{folder}/driver", f"../../drivers/{gpu.bound_to}")
        return self

    def load_module(self, release=RELEASE, flavor="open"):
        kind = "Open Kernel Module for x86_64" if flavor == "open" else "x86_64 Kernel Module"
        self.write_proc(
            "driver/nvidia/version",
            f"NVRM version: NVIDIA UNIX {kind}  {release}  Release Build\nGCC version:  gcc version 13.2.0\n",
        )
        self.write_proc("devices", "Character devices:\n  1 mem\n195 nvidia\n511 nvidia-uvm\n")
        self.driver["module"] = release
        if not self.path("/dev/kmsg").exists():
            self.log()
        for gpu in self.gpus:
            if gpu.bound_to == "nvidia":
                self.write_proc(
                    f"driver/nvidia/gpus/{gpu.address}/information",
                    f"Model: \t\t {gpu.name}\nGPU UUID: \t {gpu.uuid}\nDevice Minor: \t {gpu.minor}\n",
                )
        return self

    def make_nodes(self, gpus=None):
        """Plain files stand in for device nodes."""
        for name in ["ctl", "-uvm", *(gpu.minor for gpu in gpus or self.gpus)]:
            self.write(f"/dev/nvidia{name}", bytes(4096), 0o666)
        return self

    def library(self, name, build, release=RELEASE):
        """A simulated library learns its release from the end of its own file."""
        self.write(name, (BUILD / "sim" / f"{build}.so").read_bytes() + release.ljust(16).encode(), 0o755)

    def install_library(self, folder, stem, build, release=RELEASE):
        self.library(f"{folder}/{stem}.so.{release}", build, release)
        self.link(f"{folder}/{stem}.so.1", f"{stem}.so.{release}")
        self.link(f"{folder}/{stem}.so", f"{stem}.so.1")

    def install_driver(self, folder=SYSTEM_LIBS, release=RELEASE, suffix=""):
        self.install_library(folder, "libcuda", "cuda" + suffix, release)
        self.install_library(folder, "libnvidia-ml", "nvml" + suffix, release)
        return self

    def install_copies(self, folder):
        for name in ["libcuda.so", "libcuda.so.1", f"libcuda.so.{RELEASE}"]:
            self.library(f"{folder}/{name}", "cuda")

    def install_compat(self, folder="/usr/local/cuda/compat"):
        self.install_library(folder, "libcuda", "cuda", "575.57.08")
        return folder

    def install_stubs(self, folder="/usr/local/cuda/lib64/stubs"):
        self.library(f"{folder}/libcuda.so", "stub")
        self.link(f"{folder}/libcuda.so.1", "libcuda.so")
        return folder

    def ldconfig(self, *folders, layout="new"):
        self.write("/etc/ld.so.conf", "\n".join(folders) + "\n")
        command = ["bwrap", "--unshare-user", "--uid", "0", "--cap-add", "CAP_SYS_CHROOT", "--bind", "/", "/"]
        subprocess.run([*command, "/sbin/ldconfig", "-X", "-c", layout, "-r", self.root], check=True)

    def healthy(self, *gpus, release=RELEASE):
        return self.add_pci(*(gpus or [Gpu(0)])).load_module(release).make_nodes().install_driver(release=release)

    def in_docker(self):
        self.write("/.dockerenv")
        return self

    def in_pod(self):
        self.env["KUBERNETES_SERVICE_HOST"] = "cluster"
        return self

    def in_slurm_job(self, gpus=None):
        self.env.update(SLURM_JOB_ID="4711", SLURMD_NODENAME="gpu017")
        if gpus is not None:
            self.env.update(SLURM_JOB_GPUS=gpus, CUDA_VISIBLE_DEVICES=gpus)
        return self

    def deny(self, code, *names):
        self.library("/sim/deny_open.so", "deny_open")
        self.env.update(LD_PRELOAD="/sim/deny_open.so", SIM_DENY=" ".join(f"/dev/{name}={code}" for name in names))

    def fault(self, call, action):
        self.driver[f"fault.{call}"] = action

    def log(self, *messages, age=0, priority=4):
        stamp = max(0, int((time.monotonic() - age) * 1e6))
        self.write(
            "/dev/kmsg", "".join(f"{priority},{at},{stamp},-;{message}\n" for at, message in enumerate(messages))
        )

    def contexts_made(self):
        """The numbers of the GPUs on which a context was ever made."""
        log = self.path("/sim/state/contexts.log")
        return sorted(int(line) for line in log.read_text().split()) if log.exists() else []

    def describe_driver(self):
        gpus = [gpu for gpu in self.gpus if gpu.bound_to == "nvidia"]
        settings = {**self.driver, "gpus": len(gpus)}
        for index, gpu in enumerate(gpus):
            values = {
                **asdict(gpu),
                "bus": gpu.bus,
                "uuid": gpu.uuid,
                "mig": int(gpu.mig),
                "instances": " ".join(gpu.instances),
            }
            health = SOUND | values.pop("health")
            values |= {f"health.{key}": value for key, value in health.items() if value is not None}
            settings.update({f"gpu{index}.{key}": value for key, value in values.items()})
        self.write("/sim/driver.new", "".join(f"{key}={value}\n" for key, value in settings.items()))
        self.path("/sim/driver.new").rename(self.path("/sim/driver.conf"))

    def proc_mounts(self):
        names = ["driver", "devices", "cpuinfo", "version", "sys/kernel/osrelease"]
        names += ["uptime"] if (self.proc / "uptime").exists() else []
        if self.own_pid_namespace:
            mounts = ["--unshare-pid", "--proc", "/proc"]
        else:
            mounts = ["--bind", "/proc", "/proc"]
            names += [
                f"{path.name}/cgroup" for path in self.proc.glob("[0-9]*") if os.path.exists(f"/proc/{path.name}")
            ]
        return mounts + [word for name in names for word in ["--ro-bind", self.proc / name, f"/proc/{name}"]]

    def sandbox(self, real_root=False, env=None):
        """The start of a command line that runs a program on this machine, by default as the user alice."""
        self.describe_driver()
        command = ["bwrap", "--bind", self.root, "/", *self.proc_mounts()]
        command += [] if real_root else ["--unshare-user", "--uid", "1000", "--gid", "1000"]
        command += ["--unshare-cgroup-try", "--unshare-uts", "--hostname", "gpu017", "--chdir", "/work"]
        command += ["--dev-bind", "/dev/null", "/dev/null", "--size", self.shm_mib << 20, "--tmpfs", "/dev/shm"]
        for library in libraries_of(CUWHY, BUILD / "sim" / "cuda.so") if self.host_libraries else []:
            self.folder(os.path.dirname(library))  # bubblewrap would make it private
            command += ["--ro-bind", library, library]
        command += ["--ro-bind", BUILD / "bin", "/opt/bin", *self.mounts, "--clearenv"]
        sanitizer = {
            "ASAN_OPTIONS": "verify_asan_link_order=0:handle_segv=0:handle_sigbus=0:exitcode=99",
            "UBSAN_OPTIONS": "exitcode=99",
        }
        for name, value in {**sanitizer, **self.env, **(env or {})}.items():
            command += ["--setenv", name, value]
        return [str(word) for word in command]

    def cuwhy(self, *arguments, real_root=False, **env):
        return run([*self.sandbox(real_root, env), "/opt/bin/cuwhy", *arguments])

    def check(self, *arguments, **options):
        """Also holds every scenario to the promise that its snapshot gives the same findings."""
        live = self.cuwhy("--json", *arguments, **options)
        assert live.err == "", live
        collecting = [word for word in arguments if word == "--passive"]
        if len(collecting) == len(arguments):
            self.path("/sim/state/contexts.log").unlink(missing_ok=True)
            snapshot = self.cuwhy("snapshot", *collecting, **options)
            assert snapshot.report["cuwhy_snapshot"] == 1
            settings = self.path("/etc/cuwhy.toml")
            config = ["--config", settings] if settings.exists() else []
            replay = run([CUWHY, "--json", "--from", "-", *config], input=snapshot.out)
            assert (replay.code, replay.problems, replay.notes) == (live.code, live.problems, live.notes)
        return live
