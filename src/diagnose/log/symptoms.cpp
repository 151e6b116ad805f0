#include "diagnose/log/symptoms.hpp"

#include <array>

namespace cuwhy {
namespace {

using enum Confidence;

constexpr std::string_view sanitizer = "compute-sanitizer COMMAND";
constexpr std::string_view nccl_debug = "NCCL_DEBUG=INFO COMMAND";

constexpr auto table = std::to_array<Symptom>({
    // Errors that name their cause.
    {"cuda-34", "the toolkit's link-time stub is loaded in place of the driver (error 34)", confirmed,
     "driver-stub-loaded"},
    {"cuda-209", "the program has no code for this GPU (error 209)", confirmed, "arch-unsupported"},
    {"cuda-222", "the program's PTX is newer than the driver can compile (error 222)", confirmed, "ptx-too-new"},
    {"cuda-214", "the GPU's memory had an error that ECC could not correct (error 214)", confirmed,
     "ecc-uncorrectable"},
    {"cuda-220", "an NVLink had an uncorrectable error (error 220)", confirmed, "nvlink-error"},
    {"cuda-710", "a kernel's own assertion failed (error 710)", confirmed, "device-assert"},
    {"cuda-700", "a kernel made an illegal memory access (error 700)", confirmed, "illegal-memory-access"},
    {"cuda-702", "a kernel ran past the watchdog's limit (error 702)", confirmed, "launch-timeout"},
    {"cuda-9 cuda-701 cuda-720 cuda-912",
     "a kernel was launched with a shape or with resources that the GPU does not allow", confirmed,
     "launch-config-invalid"},
    {"cuda-900 cuda-901 cuda-902 cuda-903 cuda-904 cuda-905 cuda-906 cuda-907 cuda-908",
     "the program did something that a CUDA graph capture does not allow", confirmed, "stream-capture-violation"},
    {"cuda-805 cuda-806 cuda-807 cuda-808 cuda-809 cuda-810",
     "CUDA is directed to an MPS server that cannot take this client", confirmed, "mps-unavailable"},

    // Errors with one usual cause.
    {"cuda-714 cuda-715 cuda-716 cuda-717 cuda-718", "a kernel faulted on a bad address or instruction", likely,
     "illegal-memory-access"},
    {"cuda-719 xid-stopped", "a kernel faulted", likely, "illegal-memory-access", "*"},
    {"cuda-98", "the program has no code for this GPU (error 98)", likely, "arch-unsupported", "toolkit-mismatch"},
    {"cuda-36", "the program uses a call that this driver does not have (error 36)", likely, "driver-too-old"},
    {"cuda-221", "the driver's JIT compiler is missing (error 221)", likely, "driver-library-missing",
     "driver-library-shadowed"},
    {"cuda-101", "the program asks for a GPU past the last one that it can see (error 101)", likely,
     "device-ordinal-invalid", "visible-devices-invalid"},
    {"cuda-400 cuda-709", "a stream, event, kernel or context is used after its end, or on another GPU than its own",
     likely, "stale-handle", "*"},
    {"cuda-802", "the NVLink fabric is not set up: Fabric Manager is stopped or of another release (error 802)", likely,
     "fabric-manager-not-ready"},
    {"cuda-804", "a libcuda newer than the kernel module is loaded, which this GPU does not support (error 804)",
     likely, "compat-unsupported", "driver-version-mismatch"},
    {"cuda-226", "an access to another GPU's memory failed (error 226)", likely, "nvlink-error", "*"},
    {"cuda-217 cuda-711", "these GPUs cannot reach each other's memory directly", likely, "p2p-blocked"},
    {"cuda-2", "the GPU ran out of memory; the log does not show whose memory filled it", likely, "oom-own-process",
     "oom-other-process oom-fragmentation gpu-memory-orphaned gpu-exclusive-busy"},
    {"cuda-216", "the GPU allows one thread, and another has it (error 216)", likely, "gpu-exclusive-busy"},
    {"nccl-connect nccl-retry", "a rank cannot connect to another's address", likely, "nccl-network-unreachable", "*"},
    {"minus-one", "a driver call returned -1, as only old stub libraries do", likely, "driver-stub-loaded"},
    {"wrong-class", "a 32-bit driver library is found in place of the 64-bit one", likely, "driver-library-shadowed",
     "*"},

    // Errors that several causes fit.
    {"cuda-35", "CUDA finds the driver missing or too old (error 35)", possible,
     "driver-stub-loaded@stubs-on-path container-capability-missing@no-libcuda-in-smi no-gpu@no-nvidia-on-bus "
     "container-no-gpu@container!gpus-passed driver-library-shadowed@private-libcuda driver-library-shadowed@wsl "
     "driver-not-loaded@smi-no-driver driver-too-old!new-enough slurm-gpu-not-allocated@slurm!slurm-has-gpu "
     "container-no-gpu!driver driver-library-missing driver-library-shadowed driver-version-mismatch"},
    {"torch-too-old", "PyTorch finds the driver too old", possible, "driver-too-old driver-library-shadowed"},
    {"no-driver libcuda-missing", "the program cannot load the driver's library", possible,
     "container-capability-missing@no-libcuda-in-smi container-capability-missing@gpus-passed no-gpu@no-nvidia-on-bus "
     "container-no-gpu@container slurm-gpu-not-allocated@slurm!slurm-has-gpu driver-not-loaded@smi-no-driver "
     "driver-library-missing container-no-gpu!driver no-gpu!driver driver-library-shadowed",
     "driver-stub-loaded"},
    {"nvml-missing smi-missing", "NVML or nvidia-smi is not there", possible,
     "container-capability-missing@gpus-passed no-gpu@no-nvidia-on-bus container-no-gpu@container "
     "slurm-gpu-not-allocated@slurm!slurm-has-gpu driver-library-missing container-no-gpu driver-not-loaded"},
    {"codec-missing", "one of the driver's video or graphics libraries is not there", possible,
     "container-capability-missing@container container-capability-missing!driver driver-library-missing "
     "container-capability-missing",
     "container-no-gpu"},
    {"smi-no-driver", "nothing answers where the kernel driver should", possible,
     "no-gpu@no-nvidia-on-bus driver-not-loaded slurm-gpu-not-allocated@slurm!slurm-has-gpu container-no-gpu@container "
     "no-gpu kernel-module-wrong-flavor",
     "*"},
    {"cuda-100 no-device-file", "the program sees no GPU", possible,
     "mig-no-instance@mig-unused no-gpu@no-nvidia-on-bus container-device-access-lost@cgroups-reset@container "
     "container-device-access-lost@nvml-unknown driver-library-shadowed@wsl "
     "container-no-gpu@container!gpus-passed slurm-gpu-not-allocated@slurm!slurm-has-gpu "
     "driver-not-loaded@smi-no-driver "
     "container-device-access-lost@gpus-passed "
     "visible-devices-invalid@visible-devices visible-devices-empty driver-not-loaded!driver container-no-gpu!driver "
     "visible-devices-invalid device-permission-denied",
     "*"},
    {"smi-no-devices adapter-failed", "the driver runs, but shows no GPU", possible,
     "slurm-gpu-not-allocated@slurm!slurm-has-gpu container-no-gpu@container kernel-module-wrong-flavor "
     "gpu-fallen-off-bus gpu-reset-required",
     "*"},
    {"nvml-unknown", "NVML fails with \"Unknown Error\"", possible,
     "container-device-access-lost@container container-device-access-lost gpu-fallen-off-bus device-permission-denied",
     "*"},
    {"device-barred", "the kernel does not permit opening the GPU's device files", possible,
     "container-device-access-lost device-permission-denied"},
    {"nvml-blocked", "the operating system bars NVML from the GPU", possible,
     "device-permission-denied container-device-access-lost container-no-gpu"},
    {"cuda-3", "CUDA could not initialise (error 3)", possible,
     "fork-after-init@forks fabric-manager-not-ready@fabric-down mig-no-instance@mig-unused fork-after-init "
     "fabric-manager-not-ready!forks driver-version-mismatch!forks",
     "*"},
    {"cuda-46", "the GPU is busy or unavailable (error 46)", possible,
     "mps-unavailable@mps gpu-exclusive-busy gpu-memory-orphaned gpu-reset-required", "*", "cuwhy who"},
    {"cuda-304", "an operating-system call failed inside the driver (error 304)", possible,
     "driver-duplicate-copies device-permission-denied uvm-unavailable", "*"},
    {"cuda-803", "libcuda and the kernel module do not go together (error 803)", possible,
     "compat-unsupported@compat-on-path driver-library-shadowed@private-libcuda compat-unsupported@container "
     "driver-version-mismatch compat-unsupported driver-library-shadowed"},
    {"cuda-999", "CUDA fails with \"unknown error\" (999)", possible,
     "driver-not-loaded@smi-no-driver uvm-unavailable mps-unavailable@mps gpu-fallen-off-bus "
     "container-device-access-lost@container gpu-reset-required",
     "*"},
    {"cuda-200 cuda-218", "the driver cannot load the program's GPU code", possible,
     "arch-unsupported ptx-too-new driver-too-old", "*", "cuobjdump -lelf -lptx PROGRAM; nvidia-smi"},
    {"cuda-201", "CUDA is called with no valid context (error 201)", possible,
     "fork-after-init@forks stale-handle fork-after-init", "*", sanitizer},
    {"cuda-1", "a CUDA call was given an invalid argument (error 1)", possible,
     "launch-config-invalid stale-handle cuda-error-unexplained", "*", sanitizer},
    {"library-no-memory", "a CUDA library could not get GPU memory", possible,
     "oom-own-process oom-other-process device-assert", "*", "cuwhy who"},
    {"library-no-start", "a CUDA library could not start or find an algorithm", possible,
     "oom-own-process library-version-conflict device-assert", "*", "CUDA_LAUNCH_BLOCKING=1 COMMAND"},
    {"not-available", "the program finds CUDA unavailable", possible,
     "cpu-only-build@cpu-wheel no-gpu@no-nvidia-on-bus mig-no-instance@mig-unused "
     "container-no-gpu@container!gpus-passed "
     "slurm-gpu-not-allocated@slurm!slurm-has-gpu cpu-only-build!runtime "
     "driver-too-old!new-enough driver-not-loaded!driver visible-devices-empty",
     "*"},
    {"nccl-timeout", "a collective timed out", possible,
     "nccl-slow-rank rank-failed-first p2p-blocked@nccl-p2p rank-stalled", "*",
     "py-spy dump --pid PID   # on each rank, while it waits"},
    {"nccl-peer-gone", "another rank's connection ended", possible,
     "rank-failed-first nccl-network-unreachable host-oom-killed", "*", nccl_debug},
    {"nccl-failure", "NCCL fails without saying why", possible,
     "nccl-duplicate-gpu@nccl-misused shm-too-small@container nccl-network-unreachable shm-too-small p2p-blocked", "*",
     nccl_debug},
    {"hung-after-nccl-init", "the program hung as soon as NCCL had connected its GPUs, and was interrupted", possible,
     "p2p-blocked rank-stalled", "*", "NCCL_P2P_DISABLE=1 COMMAND"},
    {"killed", "a process was killed with SIGKILL", possible, "host-oom-killed!cancelled", "*",
     "sudo dmesg | grep -i 'killed process'"},
    {"library-failure", "a CUDA library returned an error; often an earlier kernel's fault surfaces so", likely,
     "cuda-error-unexplained", "*"},
    {"cufile-error", "cuFile returned an error", likely, "cuda-error-unexplained", "*"},
    {"nvml-failure", "NVML returned an error", likely, "cuda-error-unexplained", "*"},
    {"codec-failure", "NVENC refuses the session: the GPU may lack this codec, or have no session left", likely,
     "cuda-error-unexplained", "*"},
    {"hook-failure", "NVIDIA's container runtime could not set the container up", likely, "cuda-error-unexplained",
     "*"},
    {"unlisted-error", "CUDA returned an error that cuwhy has no entry for", likely, "cuda-error-unexplained", "*"},
    {"xid-other", "the driver logged an Xid that cuwhy has no rule for", likely, "cuda-error-unexplained", "*"},
});

}  // namespace

std::span<const Symptom> symptoms() {
    return table;
}

}  // namespace cuwhy
