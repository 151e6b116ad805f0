"""Variables, schedulers, limits and the GPU's modes."""

import errno
import resource

import pytest
from support import visible_devices
from support.node import Gpu
from support.outcome import run

INSTANCE = "MIG-99999999-aaaa-bbbb-cccc-0123456789ab"


@pytest.mark.parametrize(("value", "code", "cause"), visible_devices.ROWS)
def test_visible_devices(node, value, code, cause):
    node.healthy()
    visible_devices.assert_row(node.check, value.format(uuid=node.gpus[0].uuid[4:]), code, cause)


@pytest.mark.parametrize("value", ["0;1", "0 1", "0,7,1"])
def test_a_list_that_silently_loses_a_gpu(node, value):
    node.healthy(Gpu(0), Gpu(1)).check(CUDA_VISIBLE_DEVICES=value).only(
        "visible-devices-invalid", "warning", saying="only 1 GPU"
    )


def test_under_slurm_the_fix_never_widens_the_list(node):
    outcome = node.healthy().in_slurm_job("0").check(CUDA_VISIBLE_DEVICES="3")
    outcome.only("visible-devices-invalid", saying="Slurm sets it")
    assert "unset" not in outcome.out


def test_slurm_job_barred_from_the_gpus(node):
    node.healthy().in_slurm_job().deny(errno.EPERM, "nvidia0")
    node.check().only("slurm-gpu-not-allocated", saying="--gres=gpu:1")


def test_slurm_job_on_a_node_without_gpus(node):
    node.in_slurm_job().check().only("slurm-gpu-not-allocated", saying="no NVIDIA GPU")


def test_shell_from_salloc(node):
    node.check(SLURM_JOB_ID="4711", SLURM_GPUS="1").only("slurm-gpu-not-allocated", saying="srun")


def test_slurm_site_that_does_not_count_gpus(node):
    node.healthy().in_slurm_job().check().quiet(["slurm-gpu-not-allocated"])


def test_more_ranks_than_gpus(node):
    node.healthy(Gpu(0), Gpu(1)).check(LOCAL_RANK="2").only(
        "device-ordinal-invalid", "warning", saying="--nproc-per-node=2"
    )
    node.check(LOCAL_RANK="1").quiet()
    node.check(LOCAL_RANK="1", CUDA_VISIBLE_DEVICES="1").quiet()


def test_mig_without_an_instance(node):
    node.healthy(Gpu(0, mig=True)).check().only("mig-no-instance", saying="mig -cgi")


def test_mig_with_an_instance(node):
    node.healthy(Gpu(0, mig=True, instances=[INSTANCE])).check(CUDA_VISIBLE_DEVICES=INSTANCE).quiet()
    node.check(CUDA_VISIBLE_DEVICES="MIG-0000").only("visible-devices-invalid")


def test_an_empty_mig_gpu_beside_a_usable_one(node):
    node.healthy(Gpu(0), Gpu(1, mig=True)).check().quiet(["mig-no-instance"])


def test_fabric_manager(node):
    node.healthy().driver["fabric_state"] = 2
    node.check().only("fabric-manager-not-ready", saying=["802", "nvidia-fabricmanager"])
    node.driver["fabric_state"] = 3
    node.check().quiet()


def test_mps_server_refuses(node):
    node.healthy().fault("cuInit", 805)
    node.check().only("mps-unavailable", saying="805")


def test_mps_server_never_answers(node):
    node.healthy().fault("cuInit", "hang")
    node.write("/tmp/nvidia-mps/control")
    node.check("--timeout", "2").only("mps-unavailable", saying="does not answer")


def test_mps_folder_without_a_daemon(node):
    node.healthy().check(CUDA_MPS_PIPE_DIRECTORY="/tmp/mps").quiet(["mps-unavailable"])
    node.write("/tmp/mps/control")
    node.check(CUDA_MPS_PIPE_DIRECTORY="/tmp/mps").quiet()


def test_shared_memory_is_a_note_until_it_is_full(node):
    node.healthy().in_pod().shm_mib = 64
    node.check().quiet(["shm-too-small"])
    node.mounts += ["--size", 4096, "--tmpfs", "/dev/shm"]
    node.check().only("shm-too-small", "warning", saying="emptyDir")


def test_memlock_matters_only_with_infiniband(node):
    def check():
        command = [*node.sandbox(), "/opt/bin/cuwhy", "--json"]
        return run(command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536)))

    node.healthy().in_slurm_job("0")
    check().quiet()
    node.write("/dev/infiniband/uverbs0")
    check().only("memlock-limit", "warning", saying="LimitMEMLOCK")


def test_host_memory_kills(node):
    node.healthy().in_pod().write("/sys/fs/cgroup/memory.max", str(4 << 30))
    node.write("/sys/fs/cgroup/memory.events", "oom 0\noom_kill 0\n")
    node.check().quiet()
    node.write("/sys/fs/cgroup/memory.events", "oom 2\noom_kill 2\n")
    node.check().quiet(["host-oom-killed"])
    node.fault("cuDevicePrimaryCtxRetain", "kill")
    node.check().only("host-oom-killed", saying=["2 processes", "limits.memory"])


def test_a_shell_adopted_into_a_confined_job(node):
    node.healthy(Gpu(0), Gpu(1)).in_slurm_job().deny(errno.EPERM, "nvidia0")
    node.check(CUDA_VISIBLE_DEVICES="0", LOCAL_RANK="1").quiet()
