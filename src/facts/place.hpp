#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace cuwhy {

enum class Platform : std::uint8_t { unknown, bare_metal, virtual_machine, wsl2, gvisor };
enum class ContainerRuntime : std::uint8_t { none, docker, podman, kubernetes, apptainer, enroot, shifter, other };

/// Where cuwhy runs.
struct Place {
    Platform platform = Platform::unknown;
    std::string hypervisor;
    ContainerRuntime container = ContainerRuntime::none;
    bool google_cloud = false;
    bool gke = false;    ///< a GKE node, or a container on one
    bool tegra = false;  ///< Jetson: a built-in GPU with its own kernel driver
    std::string slurm_job;
    std::optional<bool> host_pid_namespace;
    std::string kernel_release;
    std::string os_name;
    std::string os_family;  ///< ID and ID_LIKE of os-release

    [[nodiscard]] bool in_container() const { return container != ContainerRuntime::none; }
    [[nodiscard]] bool in_slurm_job() const { return !slurm_job.empty(); }
    /// Whether GPUs here are served by nvidia.ko and its /dev/nvidia* nodes.
    [[nodiscard]] bool uses_device_nodes() const { return platform != Platform::wsl2 && !tegra; }
};

}  // namespace cuwhy
