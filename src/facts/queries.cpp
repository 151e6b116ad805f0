#include "facts/queries.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/ranges.hpp"

namespace cuwhy {

std::string module_version(const Machine& machine) {
    const std::string& version = machine.kernel.module.or_empty().version;
    // gVisor shows no module, but NVML starts only over a module of its own version.
    const bool ask_nvml = version.empty() && machine.place.platform == Platform::gvisor && machine.probes.nvml;
    return ask_nvml ? machine.probes.nvml->report.driver_version : version;
}

std::string node_name(const Machine& machine) {
    return machine.variables.find("SLURMD_NODENAME")
        .value_or(machine.visit.host.substr(0, machine.visit.host.find('.')));
}

const DeviceNode* find_node(const Machine& machine, std::string_view path) {
    if (!machine.probes.devices) return nullptr;
    return find_first(machine.probes.devices->report.nodes, [&](const DeviceNode& node) { return node.path == path; });
}

std::vector<const DeviceNode*> gpu_nodes(const Machine& machine) {
    std::vector<const DeviceNode*> nodes;
    if (!machine.probes.devices) return nodes;
    for (const auto& node : machine.probes.devices->report.nodes) {
        if (!node.path.empty() && is_digit(node.path.back())) nodes.push_back(&node);
    }
    return nodes;
}

std::vector<const NvmlGpu*> nvml_gpus(const Machine& machine) {
    std::vector<const NvmlGpu*> gpus;
    if (!machine.probes.nvml) return gpus;
    for (const auto& gpu : machine.probes.nvml->report.gpus) {
        if (gpu.error == 0) gpus.push_back(&gpu);
    }
    return gpus;
}

const NvmlGpu* nvml_gpu_of(const Machine& machine, const CudaDevice& device) {
    for (const NvmlGpu* gpu : nvml_gpus(machine)) {
        const bool same_uuid = !device.uuid.empty() && gpu->uuid.ends_with(device.uuid);
        if (same_uuid || (!device.pci_address.empty() && gpu->pci_address == device.pci_address)) return gpu;
    }
    return nullptr;
}

Result<std::string> find_gpu(const Machine& machine, const std::string& id) {
    auto gpus = nvml_gpus(machine);
    std::erase_if(gpus, [&](const NvmlGpu* gpu) {
        const bool by_uuid = id.starts_with("GPU-") && gpu->uuid.starts_with(id);
        return !by_uuid && id != std::to_string(gpu->index) && lowercase(id) != gpu->pci_address;
    });
    if (gpus.size() == 1) return gpus.front()->uuid;
    return failure(
        formatted("--gpu {} names {}; give an index or a UUID from `cuwhy who`", id, counted(gpus.size(), "GPU")));
}

std::vector<CudaDevice> cuda_devices(const Machine& machine) {
    if (!machine.probes.cuda) return {};
    return machine.probes.cuda->report.devices.value_or(std::vector<CudaDevice>{});
}

std::vector<const Probed<CudaReport>*> cuda_probes(const Machine& machine) {
    std::vector<const Probed<CudaReport>*> probes;
    if (machine.probes.cuda) probes.push_back(&*machine.probes.cuda);
    for (const auto& probe : machine.probes.other_gpus) probes.push_back(&probe);
    return probes;
}

std::optional<int> init_result(const Machine& machine) {
    if (!machine.probes.cuda) return std::nullopt;
    const CudaReport& report = machine.probes.cuda->report;
    if (report.failure) return report.failure->call == "cuInit" ? report.failure->code : 0;
    return report.devices ? std::optional(0) : std::nullopt;
}

bool cuda_returned(const Machine& machine, int code) {
    return std::ranges::any_of(cuda_probes(machine), [&](const Probed<CudaReport>* probe) {
        const CudaReport& report = probe->report;
        return (report.failure && report.failure->code == code) ||
               (report.trial && report.trial->failure && report.trial->failure->code == code);
    });
}

bool nvml_returned(const Machine& machine, int code) {
    return machine.probes.nvml && machine.probes.nvml->report.failure &&
           machine.probes.nvml->report.failure->code == code;
}

bool cuda_starts(const Machine& machine) {
    return init_result(machine) == 0;
}

bool cuda_works(const Machine& machine) {
    const auto passed = std::ranges::count_if(cuda_probes(machine), [](const Probed<CudaReport>* probe) {
        return probe->report.trial && probe->report.trial->passed;
    });
    return passed > 0 && std::cmp_equal(passed, cuda_devices(machine).size());
}

}  // namespace cuwhy
