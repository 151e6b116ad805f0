"""Jetson and WSL2, whose GPUs have neither the usual device files nor the usual packages, and the oldest GPUs."""

import errno

import pytest
from support.node import RELEASE, SYSTEM_LIBS, Gpu


@pytest.fixture
def jetson(node):
    node.write("/etc/nv_tegra_release", "# R36 (release), REVISION: 4.0\n")
    node.gpus = [Gpu(0, name="Orin")]
    node.driver.update(module=RELEASE, without_nodes=1, capability=87)
    node.write("/dev/nvmap", mode=0o666)
    node.library(f"{SYSTEM_LIBS}/libcuda.so.1.1", "cuda")
    node.link(f"{SYSTEM_LIBS}/libcuda.so.1", "libcuda.so.1.1")
    return node


def test_a_jetson_without_nvml_works(jetson):
    jetson.check().quiet()
    assert "Orin, sm_87" in jetson.cuwhy().out


def test_a_jetson_user_who_may_not_open_its_device(jetson):
    jetson.deny(errno.EACCES, "nvmap")
    jetson.fault("cuInit", "999")
    jetson.check().only("device-permission-denied", saying="may not open /dev/nvmap")


def test_a_jetson_container_that_was_given_nothing(jetson):
    jetson.in_docker().remove("/dev/nvmap", f"{SYSTEM_LIBS}/libcuda*")
    jetson.check().only("container-no-gpu", saying=["neither it nor its driver", "no /dev/nvmap", "--runtime nvidia"])


def test_a_jetson_is_not_sent_to_the_desktop_driver(jetson):
    jetson.remove(f"{SYSTEM_LIBS}/libcuda*")
    jetson.check().only("driver-library-missing", saying="nvidia-l4t-cuda")


def test_wsl2_is_not_sent_to_the_linux_driver(node):
    node.write_proc("sys/kernel/osrelease", "5.15.167.4-microsoft-standard-WSL2\n")
    node.write("/dev/dxg", mode=0o666)
    node.write(f"{SYSTEM_LIBS}/libcuda.so.1")
    node.check().only("driver-library-missing", saying="Windows driver")


def test_the_first_keplers_get_a_kernel_that_they_can_run(node):
    node.healthy(Gpu(0, name="Tesla K10.G2.8GB", device_id=0x118F)).load_module(flavor="proprietary")
    node.driver["capability"] = 30
    node.check().quiet()
    assert "sm_30, 0 MiB of 79.6 GiB in use: kernel ran" in node.cuwhy().out
