#include <bit>
#include <cmath>
#include <thread>

#include "base/ranges.hpp"
#include "nvidia/nvml_health_abi.hpp"
#include "read/probes/bodies.hpp"

namespace cuwhy {
namespace {

namespace nvml = nvidia::nvml;

/// Fills in one GPU's health as the answers come, so that a query that hangs loses only itself and what follows.
class Queries {
public:
    Queries(VendorLibrary<NvmlReport>& library, nvml::Device device, GpuHealth& health)
        : library_(&library), device_(device), health_(&health) {}

    void ask_counters() {
        using namespace nvml::fields;
        const auto values = ask_fields({{recovery_action},
                                        {ecc_enabled},
                                        {uncorrected_since_reset},
                                        {retired_for_single_bits},
                                        {retired_for_double_bits},
                                        {retirement_pending},
                                        {remap_pending},
                                        {remap_failed},
                                        {pcie_replays},
                                        {nvlink_count}});
        const auto value = [&](unsigned id) {
            return number_in(*std::ranges::find(values, id, &nvml::FieldValue::id));
        };
        const auto flag = [&](unsigned id) { return value(id) ? std::optional(value(id) != 0U) : std::nullopt; };
        health_->recovery_action = value(recovery_action);
        health_->ecc_enabled = flag(ecc_enabled);
        health_->uncorrected_errors = value(uncorrected_since_reset);
        if (const auto pages = value(retired_for_double_bits))
            health_->retired_pages = *pages + value(retired_for_single_bits).value_or(0);
        health_->retirement_pending = flag(retirement_pending);
        health_->remap_pending = flag(remap_pending);
        health_->remap_failed = flag(remap_failed);
        health_->replays = value(pcie_replays);
        if (const auto links = value(nvlink_count)) ask_nvlinks(*links);
    }

    void ask_clocks() {
        const auto sample = [&] {
            const auto reasons = ask(nvml::clock_reasons);
            return reasons ? reasons : ask(nvml::clock_reasons_old);
        };
        auto reasons = sample();
        if ((reasons.value_or(0) & nvml::clocks::slowdowns) != 0) {
            std::this_thread::sleep_for(std::chrono::milliseconds(50));  // a change of clocks shows as a slowdown too
            *reasons &= sample().value_or(0) | ~nvml::clocks::slowdowns;
        }
        health_->clock_reasons = reasons;
        if (const auto milliwatts = ask(nvml::power_limit)) health_->power_limit_watts = *milliwatts / 1000;
    }

    void ask_link() {
        health_->widest_link = ask(nvml::widest_link);
        health_->link_width = ask(nvml::link_width);
        if (!health_->link_width || health_->link_width >= health_->widest_link) return;
        if (const auto use = ask(nvml::utilization)) health_->busy_percent = use->gpu;
        health_->link_width = ask(nvml::link_width);  // the work may have begun after the first answer
    }

    void ask_p2p(nvml::Device peer) {
        int status = 0;
        if (succeeded(library_->call(nvml::p2p_status, device_, peer, nvml::p2p_reads, &status)) &&
            is_known(nvml::Enum::p2p, static_cast<unsigned>(status)))
            health_->offers_p2p = status == nvml::p2p_ok;
    }

    void ask_inforom() { succeeded(library_->call(nvml::validate_inforom, device_)); }

private:
    bool succeeded(int code) {
        const bool routine = code == nvml::success || code == nvml::not_supported || code == nvml::function_not_found;
        if (!routine && !holds(health_->errors, code)) health_->errors.push_back(code);
        return code == nvml::success;
    }

    bool is_known(nvml::Enum which, std::uint64_t value) {
        return note_if_unknown(which, value, health_->unknown_values);
    }

    template <typename T>
    std::optional<T> ask(nvidia::Symbol<int(nvml::Device, T*)> symbol) {
        T value{};
        return succeeded(library_->call(symbol, device_, &value)) ? std::optional(value) : std::nullopt;
    }

    std::vector<nvml::FieldValue> ask_fields(std::vector<nvml::FieldValue> values) {
        const int code = library_->call(nvml::field_values, device_, static_cast<int>(values.size()), values.data());
        for (auto& value : values) value.status = code == nvml::success ? value.status : code;
        return values;
    }

    std::optional<std::uint64_t> number_in(const nvml::FieldValue& value) {
        if (!succeeded(value.status) || !is_known(nvml::Enum::value_type, static_cast<unsigned>(value.type)))
            return std::nullopt;
        if (value.type == nvml::double_value) return std::llround(std::bit_cast<double>(value.bits));
        if (value.type == nvml::short_value) return value.bits & 0xffffU;
        const bool narrow = value.type == nvml::unsigned_value || value.type == nvml::signed_value;
        return narrow ? value.bits & 0xffffffffU : value.bits;
    }

    void ask_nvlinks(std::uint64_t count) {
        constexpr unsigned most = 72;
        std::vector<nvml::FieldValue> links;
        for (unsigned link = 0; link < count && link < most; ++link)
            links.push_back({nvml::fields::nvlink_state, link});
        if (links.empty()) return;
        health_->nvlinks = links.size();
        unsigned up = 0;
        unsigned told = 0;
        unsigned absent = 0;
        for (const auto& link : ask_fields(links)) {
            // The count is the chip's, and a model may lack some of those links.
            if (link.status == nvml::not_supported || link.status == nvml::invalid_argument) ++absent;
            const auto state = number_in(link);
            if (!state || !is_known(nvml::Enum::nvlink, *state)) continue;
            ++told;
            if (state == nvml::nvlink_active || state == nvml::nvlink_asleep) ++up;
        }
        if (told > 0 && told + absent == links.size()) health_->nvlinks_up = up;
    }

    VendorLibrary<NvmlReport>* library_;
    nvml::Device device_;
    GpuHealth* health_;
};

}  // namespace

void ask_health(VendorLibrary<NvmlReport>& library, NvmlReport& report, HealthDepth depth) {
    auto& all = report.health.emplace();
    std::vector<std::pair<unsigned, nvml::Device>> devices;
    for (const auto& gpu : report.gpus) {
        nvml::Device device = nullptr;
        if (gpu.error == nvml::success && library.call(nvml::device_by_index, gpu.index, &device) == nvml::success)
            devices.emplace_back(gpu.index, device);
    }
    for (const auto& [index, device] : devices) {
        GpuHealth& health = all.emplace_back();
        health.index = index;
        Queries queries(library, device, health);
        queries.ask_counters();
        queries.ask_clocks();
        queries.ask_link();
        if (devices.size() > 1 && health.nvlinks_up.value_or(0) == 0)
            queries.ask_p2p(devices[all.size() % devices.size()].second);
        if (depth == HealthDepth::full) queries.ask_inforom();
    }
}

}  // namespace cuwhy
