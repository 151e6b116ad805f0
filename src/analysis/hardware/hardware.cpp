#include "analysis/hardware/hardware.hpp"

#include <cerrno>

#include "analysis/probe_runs.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "facts/active_queries.hpp"
#include "facts/queries.hpp"
#include "nvidia/errors.hpp"
#include "nvidia/nvml_health_abi.hpp"

namespace cuwhy {
namespace {

namespace nvml = nvidia::nvml;

Card& card_at(std::vector<Card>& cards, const std::string& address) {
    Card* known = find_first(cards, [&](const Card& card) { return !address.empty() && card.address == address; });
    if (known != nullptr) return *known;
    cards.emplace_back().address = address;
    return cards.back();
}

bool is_barred(const DeviceNode* node) {
    return node->open_error == EPERM || node->open_error == EACCES;
}

void add_nvml(const Machine& machine, std::vector<Card>& cards) {
    std::vector<const NvmlGpu*> nameless;
    for (const auto& gpu : machine.probes.nvml->report.gpus) {
        if (gpu.error != 0 || (gpu.pci_address.empty() && gpu.uuid.empty())) {
            nameless.push_back(&gpu);
            continue;
        }
        Card* by_uuid = find_first(cards, [&](const Card& card) { return !gpu.uuid.empty() && card.uuid == gpu.uuid; });
        Card& card = by_uuid != nullptr ? *by_uuid : card_at(cards, gpu.pci_address);
        card.nvml = &gpu;
        card.index = gpu.index;
        if (!gpu.uuid.empty()) card.uuid = gpu.uuid;
    }
    // NVML counts in the order of the bus, so the GPUs that it cannot name are those left over, if the numbers agree.
    std::vector<std::size_t> left_over;
    for (std::size_t at = 0; at < cards.size(); ++at) {
        if (!cards[at].index && cards[at].node != nullptr && !is_barred(cards[at].node)) left_over.push_back(at);
    }
    for (std::size_t at = 0; at < nameless.size(); ++at) {
        Card& card = left_over.size() == nameless.size() ? cards[left_over[at]] : cards.emplace_back();
        card.index = nameless[at]->index;
        if (nameless[at]->error != 0) card.health.errors = {nameless[at]->error};
    }
    if (!machine.probes.health) return;
    for (const auto& health : machine.probes.health->report) {
        if (Card* card = find_first(cards, [&](const Card& one) { return one.index == health.index; }))
            card->health = health;
    }
}

void add_test(const ActiveTest& test, std::vector<Card>& cards) {
    for (const auto& gpu : test.gpus) {
        Card* by_uuid = find_first(cards, [&](const Card& card) { return !gpu.uuid.empty() && card.uuid == gpu.uuid; });
        Card* card = by_uuid != nullptr ? by_uuid : &card_at(cards, gpu.device.pci_address);
        // A second MIG instance of one card is judged by itself.
        if (card->tested != nullptr) {
            Card instance;
            instance.address = card->address;
            instance.uuid = gpu.uuid;
            instance.index = gpu.index;
            card = &cards.emplace_back(std::move(instance));
        }
        card->tested = &gpu;
        // The test watched for longer than the look that followed it, and reports a slowdown itself.
        if (gpu.burn && gpu.burn->report.strain.slowdowns != 0 && card->health.clock_reasons)
            *card->health.clock_reasons &= ~nvml::clocks::slowdowns;
        if (const HostLink* link = host_link_of(test, gpu); link != nullptr && link->width)
            card->health.link_width = link->width;
    }
}

}  // namespace

std::string Card::name() const {
    if (!index && address.empty()) return "a GPU";
    return index ? formatted("GPU {}", *index) : formatted("the {} at {}", is_switch ? "NVSwitch" : "GPU", address);
}

bool Card::returned(int nvml_code) const {
    return holds(health.errors, nvml_code);
}

bool Card::answers() const {
    return (health.clock_reasons || health.link_width) && !returned(nvml::gpu_is_lost) &&
           !returned(nvml::reset_required);
}

std::vector<const Card*> Hardware::peers_of(const Card& card) const {
    std::vector<const Card*> peers;
    for (const auto& other : cards) {
        if (card.nvml != nullptr && other.nvml != nullptr && other.nvml->name == card.nvml->name)
            peers.push_back(&other);
    }
    return peers;
}

bool Hardware::is_on_switches(const Card& card) const {
    const PciBus& bus = machine->kernel.pci.or_empty();
    // Blackwell's switches are not on the bus. A virtual machine's only GPU may be in a partition without links.
    const bool has_joined = card.nvml != nullptr && card.nvml->fabric_status == nvml::success && bus.gpus.size() > 1;
    return bus.switches > 0 || bus.switch_bridges > 0U || has_joined;
}

bool Hardware::is_confined() const {
    return machine->place.in_container() || std::ranges::any_of(gpu_nodes(*machine), is_barred);
}

Hardware survey_hardware(const Machine& machine, const HealthPolicy& policy) {
    Hardware hardware{&machine, &policy, {}};
    auto& cards = hardware.cards;
    if (machine.probes.devices) {
        for (const auto& gpu : machine.probes.devices->report.gpus) {
            Card& card = card_at(cards, gpu.pci_address);
            card.uuid = gpu.uuid;
            if (gpu.minor) card.node = find_node(machine, formatted("/dev/nvidia{}", *gpu.minor));
        }
    }
    if (machine.probes.nvml) add_nvml(machine, cards);
    if (machine.test) add_test(*machine.test, cards);
    if (!machine.health) return hardware;
    for (const auto& path : machine.health->pci) card_at(cards, path.address).path = &path;
    for (const auto& xid : machine.health->log.or_empty().xids) {
        Card& card = card_at(cards, xid.address);
        card.xids.push_back(&xid);
        card.is_switch = xid.from_switch;
    }
    const bool confined = hardware.is_confined();
    for (auto& card : cards) {
        card.is_elsewhere = confined && !card.index && card.tested == nullptr && !card.is_switch &&
                            (card.node == nullptr || is_barred(card.node));
    }
    return hardware;
}

std::vector<Unchecked> unchecked_hardware(const Machine& machine) {
    std::vector<Unchecked> list;
    if (machine.health && machine.health->log.failed())
        list.push_back({"kernel log", machine.health->log.why_failed(), Source::kernel_log});
    if (!machine.probes.health || !machine.probes.nvml) return list;
    if (const ProbeRun& run = machine.probes.health->run; run.ending != Ending::finished)
        list.push_back({"GPU health", "a query " + describe_ending(run)});
    const auto is_unread = [](const PciPath& path) { return !path.pcie_switch.empty() && !path.acs_ports; };
    const auto uses_pcie = [](const GpuHealth& health) { return health.offers_p2p == true; };
    if (machine.health && std::ranges::any_of(machine.health->pci, is_unread) &&
        std::ranges::any_of(machine.probes.health->report, uses_pcie))
        list.push_back({"PCIe ACS", "only root may read the PCIe switches' settings"});
    const auto note = [&](unsigned index, int code) {
        list.push_back(
            {formatted("the health of GPU {}", index), "NVML returned " + nvidia::describe_nvml_error(code)});
    };
    for (const auto& gpu : machine.probes.nvml->report.gpus) {
        if (gpu.error != 0 && gpu.error != nvml::gpu_is_lost && gpu.error != nvml::reset_required)
            note(gpu.index, gpu.error);
    }
    for (const auto& health : machine.probes.health->report) {
        if (holds(health.errors, nvml::unknown_error)) note(health.index, nvml::unknown_error);
    }
    return list;
}

}  // namespace cuwhy
