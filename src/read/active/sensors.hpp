#pragma once

#include <deque>
#include <string>

#include "facts/active.hpp"
#include "nvidia/active_abi.hpp"
#include "read/active/calls.hpp"

namespace cuwhy {

struct Reading {
    std::optional<std::uint64_t> clock_reasons;
    std::optional<unsigned> sm_mhz;
    std::optional<unsigned> memory_mhz;
};

/// NVML's view of one GPU under load. Without NVML, or without a UUID, it knows nothing.
class Sensors {
public:
    /// NVML must have been started.
    Sensors(Calls nvml, const std::string& uuid);

    [[nodiscard]] Reading read() const;
    /// Brings the heat, the power and the count of new ECC errors up to date.
    void update(Strain& strain) const;
    void update(HostLink& link) const;
    /// Whether more processes than this one have a context.
    [[nodiscard]] bool sees_others() const;
    [[nodiscard]] bool is_virtual() const;
    [[nodiscard]] bool has_nvlink_to(const Sensors& peer) const;

private:
    template <typename Value, typename Function, typename... Arguments>
    [[nodiscard]] std::optional<Value> ask(nvidia::Symbol<Function> symbol, Arguments... arguments) const {
        Value value{};
        const bool is_known = device_ != nullptr && nvml_.code_of(symbol, device_, arguments..., &value) == 0;
        return is_known ? std::optional(value) : std::nullopt;
    }
    [[nodiscard]] std::optional<std::uint64_t> ecc_errors(int kind) const;

    Calls nvml_;
    nvidia::nvml::Device device_ = nullptr;
    std::optional<std::uint64_t> corrected_before_;
    std::optional<std::uint64_t> uncorrected_before_;
};

/// A measure's latest timings. A long burn is judged by its end, when the GPU is hot.
class Timings {
public:
    void add(double per_second, Reading reading);
    /// There must be one at least.
    [[nodiscard]] Rate rate(Measure measure) const;

private:
    std::deque<std::pair<double, Reading>> latest_;
};

}  // namespace cuwhy
