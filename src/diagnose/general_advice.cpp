#include "diagnose/general_advice.hpp"

#include <array>

#include "base/ranges.hpp"
#include "base/text.hpp"
#include "diagnose/catalogue.hpp"

namespace cuwhy {
namespace {

struct Fix {
    std::string_view id;
    std::string_view advice;
    std::string_view command;
};

/// The causes for which a command can be given without knowing the machine. The rest get the catalogue's remedy.
constexpr auto fixes = std::to_array<Fix>({
    {"no-gpu", "run where there is a GPU. This prints nothing on a machine without one:", "lspci -d 10de:"},
    {"driver-not-loaded",
     "install the driver for the running kernel, enrol its key under Secure Boot, and block nouveau. Then load it, and "
     "read why if it fails:",
     "sudo modprobe nvidia || sudo dmesg | tail"},
    {"driver-library-missing",
     "put the driver's folder on LD_LIBRARY_PATH, or install its user-space package. To find it:",
     "find /usr /lib* /opt /run -name 'libcuda.so*' -not -path '*/stubs/*' 2>/dev/null"},
    {"driver-library-shadowed",
     "remove the stale file, or take its folder off the search path; a newer driver will not help. To find the file:",
     "cuwhy -v"},
    {"driver-stub-loaded", "keep the stubs folder out of /etc/ld.so.conf.d, and take it off the path:",
     R"sh(export LD_LIBRARY_PATH=$(echo "$LD_LIBRARY_PATH" | tr : '\n' | grep -v /stubs | paste -sd:))sh"},
    {"compat-unsupported",
     "use a build for the driver's CUDA version or update the driver, and take the compat folder off the path:",
     R"sh(export LD_LIBRARY_PATH=$(echo "$LD_LIBRARY_PATH" | tr : '\n' | grep -v /compat | paste -sd:))sh"},
    {"driver-version-mismatch", "reboot, or stop every GPU process and reload the modules:",
     "sudo modprobe -r nvidia_uvm nvidia_drm nvidia_modeset nvidia && sudo modprobe nvidia"},
    {"uvm-unavailable", "on the host, with no CUDA program running, reload the module; then restart any container:",
     "sudo modprobe -r nvidia_uvm; sudo nvidia-modprobe -u -c 0"},
    {"device-permission-denied",
     "join the device files' group, relax their mode, or allow them in the security policy. To see what bars them:",
     "ls -lZ /dev/nvidia*; id"},
    {"fabric-manager-not-ready", "install the Fabric Manager of the driver's exact release, then start it:",
     "sudo systemctl enable --now nvidia-fabricmanager"},
    {"mig-no-instance",
     "create instances with `nvidia-smi mig -cgi PROFILE -C`, or turn MIG off:", "sudo nvidia-smi -mig 0"},
    {"gds-abort",
     "KvikIO and cuDF avoid it with KVIKIO_COMPAT_MODE=ON and LIBCUDF_CUFILE_POLICY=OFF, and cuCIM runs without the "
     "library. To try the ways round it:",
     R"sh(eval "$(cuwhy fix)")sh"},
    {"container-no-gpu",
     "start the container with its GPU. Podman takes --device nvidia.com/gpu=all, Apptainer --nv, and a pod a limit "
     "for nvidia.com/gpu. With Docker:",
     "docker run --gpus all IMAGE"},
    {"container-toolkit-missing",
     "install nvidia-container-toolkit. Then for Podman run nvidia-ctk cdi generate, and for Docker:",
     "sudo nvidia-ctk runtime configure --runtime=docker && sudo systemctl restart docker"},
    {"container-capability-missing",
     "create the container with all of the driver:", "docker run --gpus all -e NVIDIA_DRIVER_CAPABILITIES=all IMAGE"},
    {"shm-too-small", "in a pod, mount an emptyDir with medium: Memory at /dev/shm. With Docker or Podman:",
     "docker run --shm-size=8g IMAGE"},
    {"gpu-exclusive-busy",
     "use another GPU until the holder is gone. Several processes on one GPU need MPS or the default mode. To name the "
     "holder:",
     "cuwhy who"},
    {"visible-devices-empty",
     "under a scheduler, stop overwriting the variable. Elsewhere:", "unset CUDA_VISIBLE_DEVICES"},
    {"slurm-gpu-not-allocated",
     "ask for a GPU, in a partition that has them; srun and salloc take the same option:", "#SBATCH --gres=gpu:1"},
    {"k8s-gpu-unschedulable",
     "check the pod's tolerations and quota. If no node offers a GPU here, repair the device plugin:",
     "kubectl describe nodes | grep -e ^Name: -e nvidia.com/gpu"},
    {"host-oom-killed",
     "ask for more host memory (Slurm's --mem, a container's limit), or use fewer workers and smaller buffers", ""},
    {"gpu-memory-orphaned",
     "on that machine, name the holders; `cuwhy reap --yes` then ends the leftovers:", "cuwhy who"},
    {"oom-other-process",
     "end the holder or use another GPU; a smaller batch only hides it. To name the holder:", "cuwhy who"},
    {"oom-fragmentation", "let PyTorch grow its segments (before 2.1, use max_split_size_mb:128 instead):",
     "export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"},
    {"library-version-conflict",
     "reinstall the packages together for one CUDA version, or first try without the system's libraries:",
     "env -u LD_LIBRARY_PATH COMMAND"},
    {"extension-abi-mismatch", "install the extension's build for exactly this framework version, or rebuild it:",
     "pip install --no-build-isolation --no-cache-dir --force-reinstall --no-deps PACKAGE"},
    {"device-assert",
     "check the range of the labels and indexes. To get the line that is at fault:", "CUDA_LAUNCH_BLOCKING=1 COMMAND"},
    {"illegal-memory-access", "find the kernel and the access:", "CUDA_LAUNCH_BLOCKING=1 compute-sanitizer COMMAND"},
    {"p2p-blocked", "have the machine booted with iommu=pt and ACS off. Until then:", "export NCCL_P2P_DISABLE=1"},
    {"gpu-reset-required", "reboot, or stop the GPU's processes and reset it:", "sudo nvidia-smi --gpu-reset -i INDEX"},
    {"cuda-error-unexplained",
     "run cuwhy where it failed. If the machine is sound, get the failing call and the driver's reason:",
     "CUDA_LAUNCH_BLOCKING=1 CUDA_LOG_FILE=stderr COMMAND"},
});

/// The catalogue has sentences, and a fix is a clause after its label.
std::string as_clause(std::string_view remedy) {
    if (remedy.ends_with('.')) remedy.remove_suffix(1);
    return lowercase(remedy.substr(0, 1)) + std::string(remedy.substr(1));
}

}  // namespace

void add_general_advice(Finding& finding) {
    const auto cause = find_cause(finding.id);
    if (!cause) return;
    finding.owner = (*cause)->usual_owner;
    const Fix* fix = find_first(fixes, [&](const Fix& one) { return one.id == finding.id; });
    const bool follows_a_test = !finding.fix.empty();
    const std::string advice = fix != nullptr ? std::string(fix->advice) : as_clause((*cause)->remedy);
    // The test that tells several causes apart may be this cause's own command.
    if (fix != nullptr && follows_a_test && trim(finding.fix.back()) == fix->command) finding.fix.clear();
    finding.fix.push_back(finding.fix.empty() ? advice : "if it is this one: " + advice);
    if (fix != nullptr && !fix->command.empty()) finding.fix.push_back("  " + std::string(fix->command));
}

}  // namespace cuwhy
