#include "diagnose/compare/traits.hpp"

#include <array>
#include <map>

#include "base/format.hpp"
#include "base/paths.hpp"
#include "base/ranges.hpp"
#include "facts/queries.hpp"
#include "nvidia/versions.hpp"

namespace cuwhy {
namespace {

using Traits = std::vector<Trait>;

/// "700 W" if all agree, else "400 W (1), 700 W (7)".
std::string tally(const Strings& values) {
    std::map<std::string, unsigned> counts;
    for (const auto& value : values) {
        if (!value.empty()) ++counts[value];
    }
    Strings parts;
    for (const auto& [value, count] : counts)
        parts.push_back(counts.size() == 1 ? value : formatted("{} ({})", value, count));
    return join(parts, ", ");
}

std::string tally(const auto& things, auto value_of) {
    Strings values;
    for (const auto& thing : things) values.emplace_back(value_of(thing));
    return tally(values);
}

std::string with_unit(const std::optional<unsigned>& number, std::string_view unit) {
    return number ? formatted("{}{}", *number, unit) : "";
}

/// A library that follows the module is described so, or one upgrade would show as five differences.
std::string describe_library(const LibraryFile* file, const std::string& module) {
    constexpr std::array kinds{"", "a stub", "an empty file", "a damaged file"};
    if (file == nullptr) return "not on the loader's path";
    if (file->kind != LibraryKind::real) return kinds.at(static_cast<std::size_t>(file->kind));
    if (file->version.empty()) return "";
    if (file->version == module) return "of the driver's release";
    return (file->compat ? "compat release " : "release ") + file->version;
}

void add_driver(const Machine& machine, Traits& traits) {
    const std::string version = module_version(machine);
    const auto& module = machine.kernel.module;
    traits.push_back({"driver", module && !module->loaded ? "not loaded" : version, 85});
    if (const auto flavor = module.or_empty().flavor; flavor != ModuleFlavor::unknown)
        traits.push_back({"kernel module", flavor == ModuleFlavor::open ? "open" : "proprietary", 50});

    const Libraries& libraries = machine.libraries;
    const LibraryFile* cuda = libraries.cuda.winner();
    const LibraryFile* plain = libraries.cuda_plain.winner();
    traits.push_back({"libcuda.so.1", describe_library(cuda, version), 95});
    traits.push_back({"libnvidia-ml.so.1", describe_library(libraries.nvml.winner(), version), 64});
    traits.push_back({"PTX compiler", describe_library(libraries.jit.winner(), version), 55});
    if (cuda != nullptr) {
        const bool is_second = plain != nullptr && plain->identity != cuda->identity;
        traits.push_back({"libcuda.so", is_second ? "a separate file" : "no separate file", 84});
        traits.push_back({"the folder of libcuda.so.1", parent_folder(cuda->path), 45});
    }
    const LibraryFile* cufile = libraries.cufile.winner();
    traits.push_back({"libcufile", cufile != nullptr ? file_name(cufile->real_path) : "none", 40});
    Strings runtimes;
    for (const auto& runtime : libraries.runtimes) runtimes.push_back(nvidia::describe_cuda_version(runtime.cuda));
    traits.push_back({"CUDA runtime on the path", runtimes.empty() ? "none" : join(runtimes, ", "), 60});
}

void add_devices(const Machine& machine, Traits& traits) {
    if (machine.kernel.pci)
        traits.push_back({"GPUs on the PCI bus", std::to_string(machine.kernel.pci->gpus.size()), 78});
    if (machine.probes.cuda && machine.probes.cuda->report.devices)
        traits.push_back({"GPUs that CUDA lists", std::to_string(cuda_devices(machine).size()), 66, true});
    const auto& devices = machine.probes.devices;
    if (!devices || devices->run.ending != Ending::finished) return;
    const auto state_of = [&](std::string_view path) -> std::string {
        const DeviceNode* node = find_node(machine, path);
        if (node == nullptr) return "absent";
        return node->open_error == 0 ? "opens" : system_message(node->open_error);
    };
    traits.push_back({"/dev/nvidiactl", state_of("/dev/nvidiactl"), 96});
    // On a host, the first CUDA program makes it.
    traits.push_back({"/dev/nvidia-uvm", state_of("/dev/nvidia-uvm"), 62, true});
    traits.push_back(
        {"VBIOS", tally(devices->report.gpus, [](const ModuleGpu& gpu) { return gpu.vbios.value_or(""); }), 22});
}

std::string fullness(const NvmlGpu* gpu) {
    if (!gpu->memory) return "";
    if (gpu->memory->used() < gpu->memory->total / 10) return "free";
    return gpu->memory->free < gpu->memory->total / 10 ? "nearly full" : "partly in use";
}

void add_gpus(const Machine& machine, Traits& traits) {
    if (!machine.probes.nvml || !machine.probes.nvml->report.complete) return;
    const auto gpus = nvml_gpus(machine);
    const auto add = [&](const char* name, int weight, auto value_of) {
        traits.push_back({name, tally(gpus, value_of), weight});
    };
    traits.push_back({"usable GPUs", std::to_string(gpus.size()), 76});
    traits.push_back({"GPU memory", tally(gpus, fullness), 57, true});
    add("GPU model", 74, [](const NvmlGpu* gpu) { return gpu->name; });
    add("MIG", 71, [](const NvmlGpu* gpu) { return gpu->mig_enabled ? "on" : "off"; });
    add("NVLink fabric", 70, [](const NvmlGpu* gpu) { return gpu->fabric_pending ? "not ready" : "ready or absent"; });
    add("compute mode", 68,
        [](const NvmlGpu* gpu) { return gpu->compute_mode == ComputeMode::unknown ? "" : name_of(gpu->compute_mode); });
}

void add_health(const Machine& machine, Traits& traits) {
    if (machine.probes.health && machine.probes.health->run.ending == Ending::finished) {
        const auto add = [&](const char* name, int weight, auto value_of) {
            traits.push_back({name, tally(machine.probes.health->report, value_of), weight});
        };
        add("NVLinks up", 48, [](const GpuHealth& gpu) { return with_unit(gpu.nvlinks_up, ""); });
        add("ECC", 38, [](const GpuHealth& gpu) { return !gpu.ecc_enabled ? "" : *gpu.ecc_enabled ? "on" : "off"; });
        add("power limit", 36, [](const GpuHealth& gpu) { return with_unit(gpu.power_limit_watts, " W"); });
    }
    if (!machine.health) return;
    const auto is_up = [](const InfinibandPort& port) { return port.state.starts_with("ACTIVE"); };
    traits.push_back(
        {"InfiniBand ports up", std::to_string(std::ranges::count_if(machine.health->network.infiniband, is_up)), 46});
    const auto& paths = machine.health->pci;
    if (paths.size() < 2 || machine.place.platform == Platform::virtual_machine) return;
    traits.push_back(
        {"IOMMU",
         tally(paths,
               [](const PciPath& path) { return path.iommu_translates ? "translating" : "off or passing through"; }),
         34});
}

void add_place(const Machine& machine, Traits& traits) {
    constexpr std::array containers{"none",      "Docker", "Podman",  "Kubernetes",
                                    "Apptainer", "Enroot", "Shifter", "other"};
    constexpr std::array platforms{"", "bare metal", "virtual machine", "WSL2", "gVisor"};
    const Place& place = machine.place;
    traits.push_back({"container", containers.at(static_cast<std::size_t>(place.container)), 33});
    traits.push_back({"kernel", place.kernel_release, 32});
    traits.push_back({"platform", platforms.at(static_cast<std::size_t>(place.platform)), 30});
    traits.push_back({"system", place.os_name, 20});
    const Limits& limits = machine.limits;
    if (limits.shm)
        traits.push_back(
            {"/dev/shm", limits.shm->size >= 1024 * mebibyte ? "1 GiB or more" : human_bytes(limits.shm->size), 42});
    if (limits.has_infiniband && machine.visit.root.empty())
        traits.push_back({"locked memory", limits.memlock ? human_bytes(*limits.memlock) : "unlimited", 41});
}

void add_variables(const Variables& variables, Traits& traits) {
    constexpr auto weights = std::to_array<std::pair<std::string_view, int>>({
        {"LD_PRELOAD", 77},
        {"CUDA_VISIBLE_DEVICES", 73},
        {"LD_LIBRARY_PATH", 67},
        {"NVIDIA_DRIVER_CAPABILITIES", 59},
        {"CUDA_DISABLE_PTX_JIT", 56},
        {"CUDA_FORCE_PTX_JIT", 56},
        {"VIRTUAL_ENV", 54},
        {"CONDA_PREFIX", 54},
        {"CUDA_VERSION", 53},
        {"CUDA_MPS_PIPE_DIRECTORY", 52},
        {"NCCL_SOCKET_IFNAME", 51},
        {"NCCL_IB_HCA", 49},
        {"NCCL_IB_DISABLE", 49},
        {"NCCL_NET", 49},
        {"NCCL_P2P_DISABLE", 49},
        {"CUDA_HOME", 44},
        {"CUDA_PATH", 44},
        {"NVIDIA_VISIBLE_DEVICES", 43},
        {"CUDA_DEVICE_ORDER", 39},
        {"CUDA_LAUNCH_BLOCKING", 39},
        {"CUDA_MODULE_LOADING", 37},
        {"KVIKIO_COMPAT_MODE", 35},
        {"CUFILE_ENV_PATH_JSON", 35},
        {"CUFILE_FORCE_COMPAT_MODE", 35},
    });
    for (const auto& [name, weight] : weights) {
        const auto value = variables.find(name);
        traits.push_back({std::string(name), value ? shell_quoted(printable(*value)) : "not set", weight,
                          name.ends_with("_VISIBLE_DEVICES")});
    }
}

bool add_packages(const Machine& machine, Traits& traits) {
    if (!machine.programs) return false;
    const auto* target =
        find_first(machine.programs->targets, [](const ProgramTarget& one) { return one.python.has_value(); });
    if (target == nullptr) return false;
    for (const auto& package : target->python->packages) {
        std::string value = package.version;
        if (package.cuda > 0) value += " for CUDA " + nvidia::describe_cuda_version(package.cuda);
        if (package.cpu_only) value += " for the CPU only";
        // NVIDIA's wheels follow the framework that pulls them in.
        traits.push_back(
            {std::string(package_prefix) + package.name, value, package.name.starts_with("nvidia-") ? 58 : 80});
    }
    return true;
}

}  // namespace

Profile profile_of(const Machine& machine) {
    Profile profile;
    add_driver(machine, profile.traits);
    add_devices(machine, profile.traits);
    add_gpus(machine, profile.traits);
    add_health(machine, profile.traits);
    add_place(machine, profile.traits);
    add_variables(machine.variables, profile.traits);
    profile.lists_packages = add_packages(machine, profile.traits);
    std::erase_if(profile.traits, [](const Trait& trait) { return trait.value.empty(); });

    // The one in the middle, since a card for the display comes first or last on the bus.
    const auto& on_bus = machine.kernel.pci.or_empty().gpus;
    if (!on_bus.empty()) profile.pci_id = on_bus[on_bus.size() / 2].device_id;
    const auto gpus = nvml_gpus(machine);
    if (!gpus.empty()) profile.model = gpus[gpus.size() / 2]->name;
    return profile;
}

}  // namespace cuwhy
