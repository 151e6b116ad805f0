#include <array>

#include "logs/patterns/pattern.hpp"

namespace cuwhy::logs {
namespace {

using enum Weight;

constexpr auto table = std::to_array<Pattern>({
    // Docker, Podman and the Container Toolkit.
    {shows, "container-toolkit-missing", "could not select device driver",
     R"(capabilities: \[\[.{0,60}gpu|driver "nvidia")",
     "Docker cannot hand out GPUs: the NVIDIA Container Toolkit is missing or not set up"},
    {shows, "container-toolkit-missing", "unresolvable CDI devices||failed to discover GPU vendor from CDI", "",
     "the container engine has no CDI specification for NVIDIA's GPUs"},
    {shows, "container-toolkit-missing",
     R"(runtime name: nvidia||Unknown runtime specified nvidia||no runtime for "nvidia"||RuntimeClass)"
     R"( "nvidia" not found||nvidia-container-runtime)",
     R"(runtime name: nvidia|specified nvidia|no runtime for .{1,2}nvidia|"nvidia" not found)"
     R"(|nvidia-container-runtime(?:-hook)?\W{1,5}(?:executable file not found|no such file))",
     "NVIDIA's container runtime is not installed or not registered"},
    {shows, "driver-too-old", "unsatisfied condition: cuda", R"(condition: cuda>=([\d.]*\d))",
     "the image needs CUDA $1, which is newer than the host's driver supports"},
    {shows, "driver-too-old", "compatibility mode is UNAVAILABLE", "",
     "the image was built for a newer driver than the host has"},
    {suggests, "driver-library-shadowed", "file creation failed",
     R"(file creation failed: \S*(lib(?:nvidia|cuda)[\w.-]+): file exists)",
     "the image holds its own $1, where the runtime must mount the host's"},
    {suggests, "driver-not-loaded",
     "nvml error: driver not loaded||load library failed: libnvidia-ml||load library failed: libcuda", "",
     "the container runtime finds no NVIDIA driver on the host (or, with Docker Desktop, in its VM)"},
    {suggests, "no-gpu", "no adapters were found", "", "Windows gives WSL no NVIDIA GPU"},
    {suggests, "visible-devices-invalid", "unknown device",
     R"(nvidia-container-cli: device error: (\S+): unknown device)",
     "the container asks for GPU $1, which the host does not have"},
    {shows, "container-no-gpu", "NVIDIA Driver was not detected", "",
     "the container was started without the GPU's driver"},
    {suggests, "container-no-gpu",
     "Could not find any nv files||Could not find any nv libraries||Detected non-NVML platform||did you"
     " configure the NVIDIA Container Toolkit",
     "", "the driver was not passed into the container"},
    {clue, "container",
     "docker run||docker exec||docker compose||docker logs||docker-compose||podman run||kubectl logs"
     "||kubectl exec||Singularity>||Apptainer>||singularity exec||singularity run||singularity shell"
     "||apptainer exec||apptainer run||apptainer shell||enroot start||--container-image||/.singularity.d"
     "||udiImage||[pod/||== CUDA ==||nvidia/cuda:"},
    row("container", "@", R"(\w@[0-9a-f]{12}[: ]|root@[a-z][\w-]+-[0-9a-f]{8,10}-\w{5}:)"),
    row("runtime", "nvidia/cuda:||CUDA_VERSION=", R"((?:nvidia/cuda:|CUDA_VERSION=)(\d+\.\d+))"),
    row("capabilities", "NVIDIA_DRIVER_CAPABILITIES", R"(NVIDIA_DRIVER_CAPABILITIES[=:] ?["']?([a-z,0-9]+))"),
    {clue, "wsl", "microsoft-standard||/usr/lib/wsl||-Microsoft"},
    // Kubernetes.
    {shows, "k8s-gpu-unschedulable",
     "Insufficient nvidia.com/||devices unavailable for nvidia.com||unhealthy devices nvidia.com", "",
     "no node has a GPU free for this pod"},
    {suggests, "k8s-gpu-unschedulable", "nvidia.com/gpu", R"((?:untolerated taint|had taints?) \{nvidia\.com/gpu)",
     "the pod does not tolerate the GPU nodes' taint"},
    {shows, "host-oom-killed", "OOMKilled", R"(OOMKilled(?!\W{1,4}false))",
     "the container was killed for using more host memory than its limit"},
    // Slurm and other schedulers.
    {shows, "host-oom-killed",
     "oom-kill event||oom_kill event||: Out Of Memory||Exceeded job memory limit||Exceeded step memory"
     " limit||TERM_MEMLIMIT||node running low on memory",
     R"(oom.kill event|task \d+: Out Of Memory|Exceeded (?:job|step) memory|TERM_MEMLIMIT|running low on)"
     " memory",
     "the job was killed for using more host memory than it asked for"},
    {shows, "slurm-gpu-not-allocated", "NoDevFiles", "", "Slurm gave this job no GPU"},
    {shows, "slurm-gpu-not-allocated", "sbatch: error||srun: error||salloc: error",
     "(?i)(?:sbatch|srun|salloc): error: .{0,120}(?:Invalid generic resource|GPU specification|QOSMinGRES"
     R"(|(?:not|must) request\w* (?:at least )?(?:an? |one |any )?GPU))",
     "Slurm refused the job over its request for GPUs"},
    {clue, "slurm", "srun: ||slurmstepd||sbatch||SLURM_JOB||slurm-||salloc",
     R"(srun: |slurmstepd|\bsbatch\b|SBATCH|SLURM_JOB|slurm-\d+\.(?:out|err)|\bsalloc\b)"},
    {clue, "cancelled", "CANCELLED AT||DUE TO TIME LIMIT||DUE TO PREEMPTION"},
    // Environment dumps and command lines.
    row("visible-devices", "CUDA_VISIBLE_DEVICES",
        R"(CUDA_VISIBLE_DEVICES(?:["']\] ?= ?|=|: (?=["'\d-]))("[^"]*"|'[^']*'|[^\s;]*))"),
});

}  // namespace

std::span<const Pattern> platform_patterns() {
    return table;
}

}  // namespace cuwhy::logs
