#pragma once

#include <string_view>

/// The most that hardware of a given design can do. 0 is not known.
namespace cuwhy::nvidia {

/// CUDA gives the memory's clock so that two transfers fit in a cycle, whatever the type of memory.
constexpr double memory_bytes_per_second(unsigned mhz, unsigned bus_bits) {
    return 2e6 * mhz * bus_bits / 8;
}

/// Operations of one SM; a fused multiply-add is two. Kepler is left out, as hardly any code reaches its peak, and so
/// are mining cards, whose arithmetic is held back on purpose.
constexpr unsigned fp32_per_cycle(int capability, std::string_view model) {
    if (capability < 50 || capability >= 130 || model.find("CMP") != std::string_view::npos) return 0;
    return capability == 60 || (capability >= 70 && capability <= 80) ? 128 : 256;
}

/// With FP16 inputs and FP32 sums. It goes by the model, since the H20 has the H100's capability and a quarter of its
/// speed. Blackwell's full speed takes an instruction that the test does not use.
constexpr unsigned tensor_per_cycle(int capability, std::string_view model) {
    const auto is = [&](std::string_view name) { return model.find(name) != std::string_view::npos; };
    if (capability == 70 && is("V100")) return 1024;
    if (capability == 80 && (is("A100") || is("A800") || is("A30"))) return 2048;
    return capability == 90 && (is("H100") || is("H200") || is("H800")) ? 4096 : 0;
}

/// In one direction, after the line code.
constexpr double pcie_bytes_per_second(unsigned generation, unsigned lanes) {
    if (generation == 0 || generation > 6) return 0;
    return lanes * (generation < 3 ? 250e6 * generation : 1e9 * 128 / 130 * (1U << (generation - 3)));
}

/// In one direction. Most links carry 25 GB/s or more, and those of a GeForce's bridge this.
constexpr double slowest_nvlink_bytes_per_second = 14e9;

}  // namespace cuwhy::nvidia
