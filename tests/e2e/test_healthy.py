"""Set-ups that work, and must give no error or warning."""

import errno

from support.node import RELEASE, SYSTEM_LIBS, Gpu


def works(node, *texts, notes=()):
    node.check().quiet(notes)
    screen = node.cuwhy().out
    assert screen.startswith("CUDA works: a test kernel ran"), screen
    for text in texts:
        assert text in screen
    passive = node.check("--passive")
    assert (passive.code, passive.problems) == (0, []), passive


def test_the_whole_screen(node):
    node.healthy(Gpu(0), Gpu(1))
    assert node.cuwhy().out == (
        "CUDA works: a test kernel ran on all 2 GPUs.\n"
        "  place   bare metal, Ubuntu 24.04.1 LTS\n"
        "  driver  580.65.06 (open module), CUDA up to 13.0\n"
        "  cuda:0  NVIDIA H100 80GB HBM3, sm_90, 0 MiB of 79.6 GiB in use: kernel ran\n"
        "  cuda:1  NVIDIA H100 80GB HBM3, sm_90, 0 MiB of 79.6 GiB in use: kernel ran\n"
    )
    assert node.contexts_made() == [0, 1]


def test_container_whose_cache_lists_each_name_twice(node):
    node.add_pci(Gpu(0)).load_module().make_nodes().install_driver("/usr/local/nvidia/lib64").in_docker()
    for name in ["libcuda.so", "libcuda.so.1"]:
        node.link(f"/lib/{name}", f"/usr/local/nvidia/lib64/{name}")
    node.ldconfig("/usr/local/nvidia/lib64")
    node.write_proc("cpuinfo", "flags : fpu hypervisor\n")
    node.log("NVRM: loading NVIDIA UNIX Open Kernel Module")
    node.env.update(LD_LIBRARY_PATH="/usr/local/nvidia/lib64", NVIDIA_VISIBLE_DEVICES="0")
    works(node, "Docker container, virtual machine")


def test_cuda_image_with_stubs_and_compat_off_the_path(node):
    node.healthy().in_docker()
    node.install_stubs()
    node.install_compat()
    node.library("/usr/local/cuda/lib64/libcudart.so.12", "cudart")
    node.env.update(
        LD_LIBRARY_PATH="/usr/local/nvidia/lib:/usr/local/cuda/lib64",
        CUDA_VERSION="12.9.1",
        NVIDIA_VISIBLE_DEVICES="void",
    )
    node.shm_mib = 64
    works(node, notes=["shm-too-small"])


def test_pod_with_one_of_eight_gpus(node):
    gpus = [Gpu(number) for number in range(8)]
    node.add_pci(*gpus).load_module().make_nodes([gpus[5]]).install_driver().in_pod()
    works(node, "Kubernetes pod", "ran on the GPU")
    assert node.cuwhy().code == 0
    assert set(node.contexts_made()) == {5}


def test_slurm_job_confined_to_one_of_four_gpus(node):
    node.healthy(*(Gpu(number) for number in range(4))).in_slurm_job("2")
    node.env["CUDA_VISIBLE_DEVICES"] = "0"
    node.deny(errno.EPERM, "nvidia0", "nvidia1", "nvidia3")
    works(node, "Slurm job 4711")


def test_wsl2_with_its_separate_copies(node):
    node.write_proc("sys/kernel/osrelease", "5.15.167.4-microsoft-standard-WSL2\n")
    node.gpus = [Gpu(0, name="NVIDIA GeForce RTX 4070")]
    node.driver.update(module=RELEASE, without_nodes=1, copies_coexist=1)
    node.write("/dev/dxg", mode=0o666)
    for name in ["libcuda.so", "libcuda.so.1", "libcuda.so.1.1"]:
        node.library(f"/usr/lib/wsl/lib/{name}", "cuda")
    node.library("/usr/lib/wsl/lib/libnvidia-ml.so.1", "nvml")
    node.ldconfig("/usr/lib/wsl/lib")
    works(node, "WSL2")


def test_gvisor_which_shows_no_module_and_no_pci(node):
    node.write_proc("sys/kernel/osrelease", "4.4.0\n")
    node.write_proc("version", "Linux version 4.4.0 #1 SMP Sun Jan 10 15:06:54 PST 2016\n")
    node.write_proc("driver/nvidia/params", "ModifyDeviceFiles: 0\n")
    node.remove("/sys/*")
    node.gpus = [Gpu(0)]
    node.driver["module"] = RELEASE
    node.make_nodes().install_driver().in_docker()
    works(node, "gVisor", RELEASE)


def test_desktop_with_a_display_and_32_bit_libraries(node):
    node.healthy(Gpu(0, name="NVIDIA GeForce RTX 3060", device_id=0x2503, total_mib=12288, ownerless_mib=60))
    library = bytearray(node.path(f"{SYSTEM_LIBS}/libcuda.so.1").read_bytes())
    library[4] = 1
    node.write("/usr/lib32/libcuda.so.1", bytes(library))
    node.write("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c", b"\6\0\0\0\1")
    node.env["LD_LIBRARY_PATH"] = "/usr/lib32"
    works(node, "GeForce")


def test_driver_384_with_only_the_old_symbols(node):
    node.add_pci(Gpu(0, name="Tesla K80", device_id=0x102D), Gpu(1, name="Tesla K80", device_id=0x102D))
    node.load_module("384.81", "proprietary").make_nodes().install_driver(release="384.81", suffix="_old")
    works(node, "384.81 (proprietary module), CUDA up to 9.0", "all 2 GPUs")


def test_working_forward_compatibility(node):
    node.healthy(release="535.104.05").in_docker()
    node.env.update(LD_LIBRARY_PATH=node.install_compat(), CUDA_VERSION="12.9.1")
    works(node, "through compat library 575.57.08")


def test_a_gpu_set_aside_for_a_virtual_machine(node):
    node.add_pci(Gpu(0), Gpu(1, bound_to="vfio-pci")).load_module().make_nodes(node.gpus[:1]).install_driver()
    works(node)


def test_cuda_order_that_is_not_nvmls(node):
    node.healthy(Gpu(0, minor=1), Gpu(1, minor=0, name="NVIDIA H200"))
    node.driver["fastest_last"] = 1
    works(node, "cuda:0  NVIDIA H200", "GPU 1 in nvidia-smi")


def test_the_users_switch_against_jit_does_not_fail_the_test(node):
    node.healthy().env["CUDA_DISABLE_PTX_JIT"] = "1"
    works(node)
