#include "base/ranges.hpp"
#include "read/machine/health/health.hpp"

namespace cuwhy {
namespace {

constexpr std::uint32_t all_ones = 0xffffffff;

/// A device's configuration space, read a word at a time since each is a transaction on the bus.
class Configuration {
public:
    Configuration(const FileTree& tree, const std::string& device) {
        // Reading would wake a device that sleeps.
        if (tree.text(device + "/power/runtime_status") == "suspended") return;
        if (auto file = tree.host_path(device + "/config").and_then(open_for_reading)) file_ = std::move(*file);
    }

    /// Past the first 64 bytes, only root gets an answer.
    [[nodiscard]] std::optional<std::uint32_t> word(unsigned offset) const {
        std::uint32_t value = 0;
        if (!file_ || pread(file_.get(), &value, sizeof value, offset) != sizeof value) return std::nullopt;
        return value;
    }

private:
    Descriptor file_;
};

/// Whether Access Control Services make this port send requests between its peers upstream.
std::optional<bool> redirects(const Configuration& port) {
    constexpr unsigned first_capability = 0x100;
    constexpr unsigned acs = 0x000d;
    constexpr unsigned redirect_requests_or_completions = 0x000c;
    constexpr int most_capabilities = 64;
    unsigned at = first_capability;
    for (int seen = 0; seen < most_capabilities && at >= first_capability; ++seen) {
        const auto header = port.word(at);
        if (!header || *header == all_ones) return std::nullopt;
        if ((*header & 0xffffU) == acs)
            return ((port.word(at + 4).value_or(0) >> 16U) & redirect_requests_or_completions) != 0;
        at = *header >> 20U;
    }
    return false;
}

/// The folders of the bridges above a device, from its root port down.
Strings bridges_above(const FileTree& tree, const std::string& device) {
    Strings bridges;
    const auto is_device = [](const std::string& name) { return std::ranges::count(name, ':') == 2; };
    for (std::string folder = parent_folder(tree.resolve(device).value_or("/")); is_device(file_name(folder));
         folder = parent_folder(folder)) {
        bridges.insert(bridges.begin(), folder);
    }
    return bridges;
}

std::optional<Strings> redirecting_ports(const FileTree& tree, const Strings& bridges) {
    Strings ports;
    // After the root port, each switch adds an upstream port and a downstream one. Only the latter can redirect.
    for (std::size_t at = 2; at < bridges.size(); at += 2) {
        const auto redirecting = redirects(Configuration(tree, bridges[at]));
        if (!redirecting) return std::nullopt;
        if (*redirecting) ports.push_back(file_name(bridges[at]));
    }
    return ports;
}

}  // namespace

std::vector<PciPath> collect_pci_paths(const FileTree& tree, const Machine& machine) {
    constexpr unsigned class_and_revision = 8;  // not the vendor, which is all ones in a healthy virtual function
    const auto& gpus = machine.kernel.pci.or_empty().gpus;
    std::vector<PciPath> paths;
    for (const auto& gpu : gpus) {
        if (gpu.driver != "nvidia") continue;
        const std::string device = join_path("/sys/bus/pci/devices", gpu.address);
        PciPath& path = paths.emplace_back();
        path.address = gpu.address;
        if (const auto word = Configuration(tree, device).word(class_and_revision)) path.answers = *word != all_ones;
        // A hypervisor makes the bridges up.
        if (machine.place.platform == Platform::virtual_machine) continue;
        const Strings bridges = bridges_above(tree, device);
        if (!bridges.empty()) path.slot_width = parse_number<unsigned>(tree.text(bridges.back() + "/max_link_width"));
        if (gpus.size() < 2) continue;
        path.iommu_translates = tree.text(device + "/iommu_group/type").starts_with("DMA");
        if (bridges.size() > 2) path.pcie_switch = file_name(bridges[1]);
        path.acs_ports = redirecting_ports(tree, bridges);
    }
    return paths;
}

std::optional<unsigned> count_switch_bridges(const FileTree& tree, const Machine& machine) {
    constexpr std::size_t longest_product_data = 4096;
    const auto lacks_links = [](const GpuHealth& gpu) { return gpu.nvlinks_up < gpu.nvlinks; };
    if (!machine.kernel.pci || machine.kernel.pci->switches > 0 || !machine.probes.health ||
        std::ranges::none_of(machine.probes.health->report, lacks_links))
        return std::nullopt;
    return std::ranges::count_if(tree.names("/sys/bus/pci/devices"), [&](const std::string& address) {
        const std::string device = join_path("/sys/bus/pci/devices", address);
        return tree.text(device + "/vendor") == "0x15b3" &&
               contains(tree.read(device + "/vpd", longest_product_data).value_or(""), "SW_MNG");
    });
}

}  // namespace cuwhy
