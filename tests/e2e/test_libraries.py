"""Driver libraries, as the loader finds them."""

import os

import pytest
from support.node import RELEASE, SYSTEM_LIBS, Gpu

SITE = "/opt/gpu/lib64"


def gpu_without_libraries(node):
    return node.add_pci(Gpu(0)).load_module().make_nodes()


def with_copies(node):
    node.healthy().install_copies(SITE)
    node.env["LD_LIBRARY_PATH"] = SITE
    return node


def test_duplicate_copies(node):
    finding = (
        with_copies(node)
        .check()
        .only("driver-duplicate-copies", saying=["3 separate files", "second cuInit returned 304"])
    )
    assert (finding["confidence"], finding["owner"]) == ("confirmed", "admin")


def test_duplicate_copies_are_only_likely_without_the_probe(node):
    assert with_copies(node).check("--passive").only("driver-duplicate-copies")["confidence"] == "likely"


def test_a_copy_of_one_name_ahead_of_the_original(node):
    node.healthy().library(f"{SITE}/libcuda.so.1", "cuda")
    node.check(LD_LIBRARY_PATH=SITE).only("driver-duplicate-copies", saying="2 separate files")


def test_hard_links_are_one_file(node):
    node.healthy().library(f"{SITE}/libcuda.so.{RELEASE}", "cuda")
    for name in ["libcuda.so", "libcuda.so.1"]:
        os.link(node.path(f"{SITE}/libcuda.so.{RELEASE}"), node.path(f"{SITE}/{name}"))
    node.check(LD_LIBRARY_PATH=SITE).quiet()


def test_stub_first_on_the_path(node):
    stubs = node.healthy().install_stubs()
    node.check(LD_LIBRARY_PATH=f"/a:{stubs}/:/b").only(
        "driver-stub-loaded", saying=["returned 34", "export LD_LIBRARY_PATH=/a:/b"]
    )


def test_stub_in_the_cache(node):
    node.healthy().ldconfig(node.install_stubs())
    node.check().only("driver-stub-loaded", saying=["found through ld.so.cache", "ld.so.conf.d"])


def test_stub_preloaded(node):
    stubs = node.healthy().install_stubs()
    node.check(LD_PRELOAD=f"{stubs}/libcuda.so").only("driver-stub-loaded", saying="out of LD_PRELOAD")


def test_stub_under_the_unversioned_name_alone(node):
    stubs = node.healthy().install_stubs()
    node.remove(f"{stubs}/libcuda.so.1")
    node.check(LD_LIBRARY_PATH=stubs).only("driver-stub-loaded", "warning", saying="Numba")


def test_stub_behind_the_driver(node):
    node.check(LD_LIBRARY_PATH=f"{SYSTEM_LIBS}:{node.healthy().install_stubs()}").quiet()


@pytest.mark.parametrize("content", [b"", b"INPUT(libcuda.so.1)\n" * 9], ids=["empty", "text"])
def test_unloadable_file_first_on_the_path(node, content):
    node.healthy().write(f"{SITE}/libcuda.so.1", content)
    node.check(LD_LIBRARY_PATH=SITE).only("driver-library-shadowed", saying="unset LD_LIBRARY_PATH")


def test_truncated_library_first_on_the_path(node):
    node.healthy().write(f"{SITE}/libcuda.so.1", node.path(f"{SYSTEM_LIBS}/libcuda.so.1").read_bytes()[:5000])
    node.check(LD_LIBRARY_PATH=SITE).only("driver-library-shadowed", saying="damaged")


def test_an_empty_path_entry_means_the_working_folder(node):
    node.healthy().write("/work/libcuda.so.1")
    node.check(LD_LIBRARY_PATH="/nowhere:").only("driver-library-shadowed", saying="./libcuda.so.1")


@pytest.mark.parametrize("mode", [[], ["--passive"]])
def test_old_compat_library_hides_the_driver(node, mode):
    node.healthy().env["LD_LIBRARY_PATH"] = node.install_compat()
    node.env["CUDA_VERSION"] = "13.0.0"
    node.in_docker().check(*mode).only("driver-library-shadowed", saying=["575.57.08", "a newer driver will not help"])


def test_stale_library_whose_name_has_no_release(node):
    node.healthy().library(f"{SITE}/libcuda.so.1", "cuda", "535.104.05")
    node.check(LD_LIBRARY_PATH=SITE).only("driver-library-shadowed", saying="803")


def test_driver_baked_into_an_image_wins_the_link(node):
    node.healthy(release="470.82.01").in_docker().install_driver()
    node.check().only("driver-library-shadowed", saying="from the image")


def test_stale_nvml_does_not_stop_cuda(node):
    node.healthy().install_library(SITE, "libnvidia-ml", "nvml", "535.104.05")
    node.check(LD_LIBRARY_PATH=SITE).only("driver-library-shadowed", "warning", saying="libnvidia-ml.so.1")


def test_linux_driver_package_under_wsl(node):
    node.write_proc("sys/kernel/osrelease", "5.15.167.4-microsoft-standard-WSL2\n")
    node.write("/dev/dxg", mode=0o666)
    node.library("/usr/lib/wsl/lib/libcuda.so.1", "cuda")
    node.install_library(SYSTEM_LIBS, "libcuda", "cuda", "535.104.05")
    node.check().only("driver-library-shadowed", saying="Windows")


@pytest.mark.parametrize("mode", [[], ["--passive"]])
def test_compat_on_a_geforce(node, mode):
    node.healthy(Gpu(0, name="NVIDIA GeForce GTX 1650"), release="535.104.05")
    node.check(*mode, LD_LIBRARY_PATH=node.install_compat()).only(
        "compat-unsupported", saying="this GPU does not support it"
    )


@pytest.mark.parametrize("mode", [[], ["--passive"]])
def test_compat_over_an_unlisted_branch(node, mode):
    node.healthy(release="470.82.01").env["LD_LIBRARY_PATH"] = node.install_compat("/opt/newer")
    node.check(*mode).only("compat-unsupported", saying="535, 550, 560")


@pytest.mark.parametrize("mode", [[], ["--passive"]])
def test_libraries_updated_under_a_running_module(node, mode):
    node.add_pci(Gpu(0)).load_module("580.65.06").make_nodes().install_driver(release="580.95.05")
    node.check(*mode).only("driver-version-mismatch", saying=["580.95.05", "580.65.06", "reboot"])


def test_library_not_installed(node):
    gpu_without_libraries(node).check().only("driver-library-missing", saying="is missing")


def test_library_without_its_link(node):
    gpu_without_libraries(node).install_driver().remove(f"{SYSTEM_LIBS}/libcuda.so.1")
    node.check().only("driver-library-missing", saying=f"ln -sf libcuda.so.{RELEASE}")


def test_link_loop_in_place_of_the_library(node):
    gpu_without_libraries(node).link(f"{SYSTEM_LIBS}/libcuda.so.1", "libcuda.so.1")
    node.check().only("driver-library-missing", saying="broken link")


def test_jit_compiler_missing(node):
    node.healthy().fault("cuModuleLoadData", 221)
    node.check().only("driver-library-missing", saying="libnvidia-ptxjitcompiler")


def test_toolkit_too_new_for_the_driver(node):
    node.healthy(release="535.104.05").library("/usr/local/cuda/lib64/libcudart.so.13", "cudart")
    node.check(LD_LIBRARY_PATH="/usr/local/cuda/lib64").only("driver-too-old", saying=["up to 12.2", "branch 580"])


def test_toolkit_that_is_merely_installed_is_a_warning(node):
    node.healthy(release="535.104.05").library("/usr/local/cuda/lib64/libcudart.so.13", "cudart")
    node.ldconfig("/usr/local/cuda/lib64")
    node.check().only("driver-too-old", "warning")


def test_newer_minor_version_is_no_fault(node):
    node.healthy(release="535.104.05").in_docker().check(CUDA_VERSION="12.9.1").quiet()


class TestImageWithoutGpu:
    @staticmethod
    def check(node, **env):
        return node.in_docker().check("--ignore", "no-gpu", **env)

    def test_copies(self, node):
        node.install_copies(SITE)
        self.check(node, LD_LIBRARY_PATH=SITE).only("driver-duplicate-copies")

    def test_stub(self, node):
        self.check(node, LD_LIBRARY_PATH=node.install_stubs()).only("driver-stub-loaded")

    def test_empty_file(self, node):
        node.write(f"{SYSTEM_LIBS}/libcuda.so.1")
        self.check(node).only("driver-library-missing", saying="empty")

    def test_wrong_architecture(self, node):
        node.write(f"{SYSTEM_LIBS}/libcuda.so.1", b"\x7fELF\1\1\1" + bytes(100))
        self.check(node).only("driver-library-missing", saying="another architecture")

    def test_compat_on_the_path(self, node):
        self.check(node, LD_LIBRARY_PATH=node.install_compat()).only("compat-unsupported", "warning")

    def test_libraries_of_two_releases(self, node):
        node.install_driver().install_library(SYSTEM_LIBS, "libnvidia-ml", "nvml", "535.104.05")
        self.check(node).only("driver-version-mismatch", "warning")

    def test_link_into_a_folder_that_is_mounted_later(self, node):
        node.link(f"{SYSTEM_LIBS}/libcuda.so.1", "/usr/local/nvidia/lib64/libcuda.so.1")
        self.check(node).quiet()


def test_the_fix_drops_every_bad_folder_on_the_path(node):
    stubs = node.healthy().install_stubs()
    node.link("/opt/alias", stubs)
    outcome = node.check(LD_LIBRARY_PATH=f"{stubs}:/opt/alias:{node.install_compat()}:/b")
    outcome.only("driver-stub-loaded", saying="export LD_LIBRARY_PATH=/b")


def test_the_fix_keeps_a_folder_that_programs_need(node):
    node.healthy().install_stubs(SITE)
    node.library(f"{SITE}/libcudart.so.13", "cudart")
    node.check(LD_LIBRARY_PATH=SITE).only("driver-stub-loaded", saying=f"rm {SITE}/libcuda.so.1")


def test_unreadable_library(node):
    node.healthy().path(f"{SYSTEM_LIBS}/libcuda.so.1").chmod(0)
    node.check().only("driver-library-missing", saying="chmod a+r")


def test_empty_nvml(node):
    node.healthy().write(f"{SYSTEM_LIBS}/libnvidia-ml.so.1")
    node.check().only("driver-library-missing", "warning", saying="the only libnvidia-ml.so.1 is an empty file")


def test_an_image_built_on_a_host_with_a_gpu(node):
    node.add_pci(Gpu(0)).load_module().in_docker()
    node.check("--ignore", "no-gpu,container-no-gpu").quiet()
    node.write(f"{SYSTEM_LIBS}/libcuda.so.1")
    node.check("--ignore", "no-gpu,container-no-gpu").only("driver-library-missing")


def test_an_older_runtime_does_not_excuse_the_images_own(node):
    node.healthy(release="535.104.05").in_docker().library(f"{SITE}/libcudart.so.11.0", "cudart")
    node.check(LD_LIBRARY_PATH=SITE, CUDA_VERSION="13.0.1").only("driver-too-old")


def test_804_after_an_upgrade_asks_for_a_reboot_and_blames_no_compat_package(node):
    node.add_pci(Gpu(0, name="NVIDIA GeForce RTX 3060")).load_module("570.86.10").make_nodes().install_driver()
    node.check().only("driver-version-mismatch", saying=["804", "reboot"])
    node.check("--passive").only("driver-version-mismatch")
