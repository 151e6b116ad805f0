"""No GPU, no module, the wrong module, and device nodes that do not open."""

import errno
import json

import pytest
from support.node import KERNEL, Gpu
from support.outcome import cuwhy

SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"


def modules_built_for(node, *kernels):
    node.write(f"/lib/modules/{KERNEL}/modules.dep", "kernel/drivers/video/nvidiafb.ko:\n")
    for kernel in kernels:
        node.write(f"/lib/modules/{kernel}/modules.dep", "updates/dkms/nvidia.ko.zst:\n")


def test_no_gpu(node):
    assert node.check().only("no-gpu")["confidence"] == "confirmed"


def test_no_gpu_with_a_driver_installed_folds_the_failure_of_cuinit(node):
    node.install_driver().check().only("no-gpu", saying="cuInit returned 100")


def test_ignoring_no_gpu_leaves_a_clean_image_clean(node):
    node.in_docker().install_stubs()
    node.check("--ignore", "no-gpu").quiet()
    assert node.cuwhy("--ignore", "no-gpu").out.startswith("No error found, ignoring no-gpu.")


def test_wsl_without_a_windows_driver(node):
    node.write_proc("sys/kernel/osrelease", "5.15.167.4-microsoft-standard-WSL2\n")
    node.check().only("no-gpu", saying="Windows driver")


def test_driver_never_installed(node):
    modules_built_for(node.add_pci(Gpu(0, bound_to="")))
    node.check().only("driver-not-loaded", saying=["no NVIDIA kernel driver is installed", "ubuntu-drivers"])


def test_module_built_only_for_an_older_kernel(node):
    modules_built_for(node.add_pci(Gpu(0, bound_to="")).install_driver(), "6.8.0-49-generic")
    node.check().only("driver-not-loaded", saying=["6.8.0-49-generic", "dkms"])


def test_secure_boot_rejects_the_module(node):
    modules_built_for(node.add_pci(Gpu(0, bound_to="")).install_driver(), KERNEL)
    node.write(SECURE_BOOT, b"\6\0\0\0\1")
    node.log("Loading of module with unavailable key is rejected")
    node.check().only("driver-not-loaded", saying=["Secure Boot rejects", "mokutil"])


def test_secure_boot_is_not_blamed_when_it_is_off(node):
    modules_built_for(node.add_pci(Gpu(0, bound_to="")).install_driver(), KERNEL)
    node.write(SECURE_BOOT, b"\6\0\0\0\0")
    outcome = node.check()
    outcome.only("driver-not-loaded", saying="modprobe nvidia")
    assert "Secure Boot" not in outcome.out
    assert "kernel log" in outcome.unchecked


@pytest.mark.parametrize("driver", ["nouveau", "vfio-pci"])
def test_another_driver_holds_the_gpu(node, driver):
    node.add_pci(Gpu(0, bound_to=driver)).install_driver().check().only("driver-not-loaded", saying=driver)


def test_node_with_no_driver_behind_it(node):
    node.healthy().deny(errno.ENXIO, "nvidiactl")
    node.check().only("driver-not-loaded", saying="No such device or address")


def test_nodes_never_made(node):
    node.healthy().remove("/dev/nvidia*")
    node.check().only("driver-not-loaded", saying="device files")


def test_open_module_on_pascal(node):
    node.add_pci(Gpu(0, device_id=0x1B80, bound_to="")).install_driver()
    node.log(
        r"NVRM: The NVIDIA GPU 0000:1a:00.0\x0aNVRM: nvidia.ko because it does not include the required GPU"
        r"\x0aNVRM: System Processor (GSP)."
    )
    finding = node.check().only(
        "kernel-module-wrong-flavor", saying=["needs the proprietary", "required GPU System Processor"]
    )
    assert "driver-not-loaded" in [entry["id"] for entry in finding["consequences"]]


def test_proprietary_module_on_blackwell(node):
    node.add_pci(Gpu(0, device_id=0x2B85)).load_module(flavor="proprietary").make_nodes().install_driver()
    node.deny(errno.EIO, "nvidia0")
    node.check().only("kernel-module-wrong-flavor", saying="needs the open")


def test_gpu_that_fails_to_start_is_not_blamed_on_a_flavor_that_suits_it(node):
    node.healthy().deny(errno.EIO, "nvidia0")
    node.log("NVRM: GPU 0000:1a:00.0: RmInitAdapter failed! (0x26:0x56:1474)")
    node.check().only("cuda-error-unexplained", saying=["RmInitAdapter", "Input/output error"])


def test_file_mode_denies(node):
    node.healthy().path("/dev/nvidiactl").chmod(0o000)
    node.check().only("device-permission-denied", saying="mode 0000")


@pytest.mark.parametrize(("name", "word"), [("alice", "alice"), ("", '"$(id -un 1000)"')])
def test_outside_the_nodes_group(node, tmp_path, name, word):
    node.healthy().path("/dev/nvidiactl").chmod(0o000)
    facts = node.cuwhy("snapshot", "--unmasked").report
    facts["visit"]["user"] = name
    for device in facts["probes"]["devices"]["report"]["nodes"]:
        device.update(mode=0o660, gid=44)
    (tmp_path / "facts.json").write_text(json.dumps(facts))
    outcome = cuwhy("--json", "--unmasked", "--from", tmp_path / "facts.json")
    outcome.only("device-permission-denied", saying=f"sudo usermod -aG 44 {word}")


def test_security_module_denies(node):
    node.healthy().in_docker().deny(errno.EACCES, "nvidiactl", "nvidia0")
    node.check().only("device-permission-denied", saying="container_use_devices")


def test_cgroup_denies_on_a_host(node):
    node.healthy().deny(errno.EPERM, "nvidia0")
    node.check().only("device-permission-denied", saying="cgroup")


def test_another_jobs_node_being_closed_is_no_fault(node):
    node.healthy(Gpu(0), Gpu(1)).path("/dev/nvidia1").chmod(0o000)
    node.check().quiet()
    node.check("--passive").quiet()


def test_uvm_module_not_loaded(node):
    node.healthy().remove("/dev/nvidia-uvm")
    node.write_proc("devices", "Character devices:\n195 nvidia\n")
    node.check().only("uvm-unavailable", saying=["not loaded", "999"])


def test_uvm_that_will_load_on_first_use(node):
    node.healthy().remove("/dev/nvidia-uvm")
    node.write_proc("devices", "Character devices:\n195 nvidia\n")
    node.write("/usr/bin/nvidia-modprobe")
    node.check("--passive").quiet()


def test_uvm_node_not_passed_in(node):
    node.healthy().in_docker().remove("/dev/nvidia-uvm")
    node.check().only("uvm-unavailable", saying="--device /dev/nvidia-uvm")


def test_uvm_node_with_a_stale_major(node):
    node.healthy().driver["uvm_broken"] = 1
    node.mounts += ["--dev-bind", "/dev/full", "/dev/nvidia-uvm"]
    node.check().only("uvm-unavailable", saying="major number 1, and the module 511")


def test_error_999_with_a_sound_uvm_node_is_not_blamed_on_it(node):
    node.healthy().fault("cuInit", 999)
    node.mounts += ["--dev-bind", "/dev/full", "/dev/nvidia-uvm"]
    node.write_proc("devices", "Character devices:\n  1 nvidia-uvm\n")
    node.check().only("cuda-error-unexplained", saying="999 (CUDA_ERROR_UNKNOWN)")


def test_one_gpu_of_two_does_not_start(node):
    node.healthy(Gpu(0), Gpu(1)).deny(errno.EIO, "nvidia1")
    node.check().only("driver-not-loaded", "warning", saying="/dev/nvidia1 does not start")


def test_one_gpu_of_two_has_no_driver(node):
    node.add_pci(Gpu(0), Gpu(1, bound_to="")).load_module().make_nodes(node.gpus[:1]).install_driver()
    node.check().only("driver-not-loaded", "warning", saying=node.gpus[1].address)


def test_an_old_display_card_without_a_driver_is_only_a_note(node):
    node.add_pci(Gpu(0), Gpu(1, device_id=0x128B, bound_to="")).load_module().make_nodes(node.gpus[:1]).install_driver()
    node.check().quiet(["driver-not-loaded"])
