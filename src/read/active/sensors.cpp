#include "read/active/sensors.hpp"

#include <algorithm>

namespace cuwhy {
namespace {

namespace nvml = nvidia::nvml;

std::optional<unsigned> in_watts(std::optional<unsigned> milliwatts) {
    return milliwatts ? std::optional(*milliwatts / 1000) : std::nullopt;
}

std::optional<std::uint64_t> growth(std::optional<std::uint64_t> before, std::optional<std::uint64_t> now) {
    return before && now >= before ? std::optional(*now - *before) : std::nullopt;
}

}  // namespace

Sensors::Sensors(Calls nvml, const std::string& uuid) : nvml_(nvml) {
    if (uuid.empty() || nvml_.code_of(nvml::device_by_uuid, uuid.c_str(), &device_) != nvml::success) device_ = nullptr;
    corrected_before_ = ecc_errors(nvml::corrected_errors);
    uncorrected_before_ = ecc_errors(nvml::uncorrected_errors);
}

std::optional<std::uint64_t> Sensors::ecc_errors(int kind) const {
    return ask<std::uint64_t>(nvml::ecc_errors, kind, nvml::since_reset);
}

Reading Sensors::read() const {
    const auto reasons = ask<std::uint64_t>(nvml::clock_reasons);
    return {reasons ? reasons : ask<std::uint64_t>(nvml::clock_reasons_old),
            ask<unsigned>(nvml::clock_mhz, nvml::sm_clock), ask<unsigned>(nvml::clock_mhz, nvml::memory_clock)};
}

void Sensors::update(Strain& strain) const {
    strain.hottest = std::max(strain.hottest, ask<unsigned>(nvml::temperature, nvml::core_sensor));
    strain.most_watts = std::max(strain.most_watts, in_watts(ask<unsigned>(nvml::power_drawn)));
    strain.limit_watts = in_watts(ask<unsigned>(nvml::power_limit));
    strain.usual_limit_watts = in_watts(ask<unsigned>(nvml::usual_power_limit));
    strain.corrected_errors =
        std::max(strain.corrected_errors, growth(corrected_before_, ecc_errors(nvml::corrected_errors)));
    strain.uncorrected_errors =
        std::max(strain.uncorrected_errors, growth(uncorrected_before_, ecc_errors(nvml::uncorrected_errors)));
}

void Sensors::update(HostLink& link) const {
    // An idle link slows down to save power, so the best reading counts.
    link.generation = std::max(link.generation, ask<unsigned>(nvml::link_generation));
    link.width = std::max(link.width, ask<unsigned>(nvml::link_width));
    link.best_generation = ask<unsigned>(nvml::best_link_generation);
    link.widest = ask<unsigned>(nvml::widest_link);
}

bool Sensors::sees_others() const {
    const auto count = [&](auto symbol) {
        unsigned processes = 0;  // with no room for them, it only counts
        return device_ != nullptr && nvml_.code_of(symbol, device_, &processes, nullptr) == nvml::insufficient_size
                   ? processes
                   : 0;
    };
    return count(nvml::compute_processes_old) > 1 || count(nvml::graphics_processes_old) > 0;
}

bool Sensors::is_virtual() const {
    return ask<int>(nvml::virtualization_mode) == nvml::virtual_gpu_guest;
}

bool Sensors::has_nvlink_to(const Sensors& peer) const {
    return peer.device_ != nullptr && ask<int>(nvml::p2p_status, peer.device_, nvml::p2p_over_nvlink) == nvml::p2p_ok;
}

void Timings::add(double per_second, Reading reading) {
    constexpr std::size_t kept = 200;
    latest_.emplace_back(per_second, reading);
    if (latest_.size() > kept) latest_.pop_front();
}

Rate Timings::rate(Measure measure) const {
    std::vector sorted(latest_.begin(), latest_.end());
    std::ranges::sort(sorted, {}, &std::pair<double, Reading>::first);
    const auto& [per_second, middle] = sorted.at(sorted.size() / 2);
    Rate rate{measure, per_second, std::nullopt, middle.sm_mhz, middle.memory_mhz};

    std::array<std::size_t, 64> seen{};
    for (const auto& [speed, reading] : latest_) {
        if (!reading.clock_reasons) continue;
        rate.clock_reasons = 0;
        for (std::size_t bit = 0; bit < seen.size(); ++bit) seen.at(bit) += (*reading.clock_reasons >> bit) & 1U;
    }
    // Each change of clocks shows as a slowdown for a moment.
    for (std::size_t bit = 0; bit < seen.size(); ++bit) {
        const std::uint64_t reason = std::uint64_t{1} << bit;
        const std::size_t fewest = (reason & nvml::clocks::slowdowns) != 0 ? 2 : 1;
        if (seen.at(bit) >= std::max(fewest, latest_.size() / 10)) *rate.clock_reasons |= reason;
    }
    return rate;
}

}  // namespace cuwhy
