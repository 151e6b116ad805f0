"""Containers, and the five things that error 35 can mean in one."""

import errno

import pytest
from support.node import SYSTEM_LIBS, Gpu

MOUNTED = "/usr/local/nvidia/lib64"


def gpu_host(node):
    return node.add_pci(Gpu(0)).load_module()


def test_no_driver_on_the_node(node):
    node.add_pci(Gpu(0, bound_to="")).in_pod().write("/sys/class/dmi/id/product_name", "Google Compute Engine")
    node.check().only("driver-not-loaded", saying="gpu-driver-version")


@pytest.mark.parametrize(
    ("sign", "fix"),
    [
        (lambda node: node.in_docker(), "--gpus all"),
        (lambda node: node.in_docker().write("/run/.containerenv"), "--device nvidia.com/gpu=all"),
        (lambda node: node.in_docker().in_pod(), "nvidia.com/gpu: 1"),
        (lambda node: node.in_docker().folder("/.singularity.d"), "--nv"),
        (lambda node: node.in_docker().env.update(SHIFTER_RUNTIME="1"), "shifter --module"),
    ],
    ids=["docker", "podman", "kubernetes", "apptainer", "shifter"],
)
def test_nothing_passed_in(node, sign, fix):
    sign(gpu_host(node))
    node.check().only("container-no-gpu", saying=[fix, "error 35"])


def test_enroot_is_known_by_its_root_mount(node):
    gpu_host(node).root = node.root.rename(node.root.with_name("enroot"))
    node.check().only("container-no-gpu", saying="Pyxis")


def test_devices_passed_in_without_the_driver(node):
    gpu_host(node).make_nodes().in_docker().install_compat()
    node.check().only("container-no-gpu", saying="libraries were not")


def test_container_started_by_hand_on_google_cloud(node):
    gpu_host(node).in_docker().write("/sys/class/dmi/id/product_name", "Google Compute Engine")
    node.check(NVIDIA_VISIBLE_DEVICES="all").only(
        "container-no-gpu",
        saying=["started by hand gets none", "nvidia.com/gpu: 1", "-v /home/kubernetes/bin/nvidia:/usr/local/nvidia"],
    )


def test_gke_node_itself(node):
    gpu_host(node).make_nodes().install_driver("/home/kubernetes/bin/nvidia/lib64")
    outcome = node.check(LD_LIBRARY_PATH="/home/kubernetes/bin/nvidia/lib64").quiet(["container-no-gpu"])
    assert "--device /dev/nvidia-uvm" in outcome.out


def test_bare_container_that_cannot_tell(node):
    node.in_docker().remove("/sys/*")
    finding = node.check().only(
        "container-no-gpu", saying=["driver-not-loaded", "(no-gpu)", "run on the host", "nvidia-smi"]
    )
    assert finding["confidence"] == "possible"


def test_driver_mounted_off_the_path(node):
    gpu_host(node).make_nodes().install_driver("/home/kubernetes/bin/nvidia/lib64").in_pod()
    node.mounts += ["--bind", node.path("/home/kubernetes/bin/nvidia"), "/usr/local/nvidia"]
    node.check().only("driver-library-missing", saying=[f"export LD_LIBRARY_PATH={MOUNTED}", "container's spec"])
    node.check(LD_LIBRARY_PATH=MOUNTED).quiet()


def test_apptainer_path_overwritten(node):
    gpu_host(node).make_nodes().install_driver("/.singularity.d/libs")
    node.check(LD_LIBRARY_PATH="/opt/lib").only("driver-library-missing", saying="instead of replacing it")


@pytest.mark.parametrize(
    "variable", [{"CUDA_VERSION": "13.0.1"}, {"NVIDIA_REQUIRE_CUDA": "cuda>=13.0 brand=tesla,driver>=535"}]
)
def test_driver_really_too_old(node, variable):
    node.healthy(release="535.104.05").in_pod()
    node.check(**variable).only("driver-too-old", saying=["built for CUDA 13.0", "branch 580"])


def test_compute_capability_withheld(node):
    node.healthy().in_docker().remove(f"{SYSTEM_LIBS}/libcuda*")
    node.check(NVIDIA_DRIVER_CAPABILITIES="utility,video").only(
        "container-capability-missing", saying="utility,video,compute"
    )
    node.check(NVIDIA_DRIVER_CAPABILITIES="all").only("driver-library-missing")


def test_cuda_works_without_nvml(node):
    node.healthy().in_docker().remove(f"{SYSTEM_LIBS}/libnvidia-ml*")
    outcome = node.check(NVIDIA_DRIVER_CAPABILITIES="compute").quiet(["container-capability-missing"])
    assert "GPU memory and modes" in outcome.unchecked


def test_device_access_lost(node):
    node.healthy().in_docker().deny(errno.EPERM, "nvidiactl", "nvidia0", "nvidia-uvm")
    node.check().only("container-device-access-lost", saying=["Operation not permitted", "restart the container"])


def test_host_without_the_toolkit(node):
    node.healthy().write("/usr/bin/docker")
    node.check().quiet(["container-toolkit-missing"])
    node.write("/usr/bin/nvidia-ctk")
    node.check().quiet()


def test_kubelet_without_a_device_plugin(node):
    node.healthy().write("/var/lib/kubelet/device-plugins/kubelet.sock")
    node.check().only("k8s-gpu-unschedulable", "warning")
    node.write("/var/lib/kubelet/device-plugins/nvidia-gpu.sock")
    node.check().quiet()
