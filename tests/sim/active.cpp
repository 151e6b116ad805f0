// What the PTX in src/kernels does, written again in C++, and the calls that only `cuwhy test` makes.
#include "active.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <map>
#include <span>

#include "contexts.hpp"
#include "exported.hpp"
#include "kernels/pattern.hpp"
#include "kernels/sums.hpp"
#include "machine.hpp"

namespace sim {
namespace {

constexpr int sm_count = 16;

struct Stopwatch {
    double since_event = 0;
    double between_events = 0;
};

Stopwatch& stopwatch() {
    thread_local Stopwatch one;
    return one;
}

std::int64_t active_number(const std::string& key, std::int64_t usual, int gpu = current()->gpu) {
    const std::string name = "gpu" + std::to_string(gpu) + ".active." + key;
    return setting(name).empty() ? usual : number(name);
}

void spend(double amount, double sound_speed, const std::string& work) {
    stopwatch().since_event += amount / sound_speed * 100 / static_cast<double>(active_number(work, 100));
}

template <typename Value>
Value argument(void** parameters, int index) {
    return *static_cast<Value*>(parameters[index]);
}

void run_memory_kernel(bool is_fill, void** parameters, unsigned blocks) {
    const auto first = argument<std::uint64_t>(parameters, 0);
    const auto seed = argument<std::uint64_t>(parameters, 1);
    const auto flip = argument<std::uint64_t>(parameters, 2);
    auto* words = argument<std::uint64_t*>(parameters, 0);
    const std::uint64_t count = blocks * std::uint64_t{1024};
    for (std::uint64_t at = 0; at < count; ++at) {
        const std::uint64_t word = (((first / 8) + at + seed) * 0x9E3779B97F4A7C15) ^ flip;
        if (is_fill) words[at] = word;
        if (words[at] == word) continue;
        auto& wrong = *argument<cuwhy::kernels::Mismatches*>(parameters, 3);
        if (wrong.count < wrong.first.size()) wrong.first.at(wrong.count) = {first + (8 * at), word, words[at], 0};
        ++wrong.count;
    }
    spend(8.0 * static_cast<double>(count), 3150e9, "memory");
}

std::uint64_t chain_sum(bool is_integer, const std::uint32_t* inputs, std::uint32_t rounds) {
    std::uint64_t sum = 0;
    for (std::uint64_t thread = 0; thread < 256; ++thread) {
        std::array<std::uint32_t, 4> x{};
        std::memcpy(x.data(), inputs + (4 * thread), sizeof x);
        for (std::uint32_t round = 0; is_integer && round < rounds; ++round) {
            x[0] = (x[0] * 0x2C9277B5U) + x[3];
            x[1] ^= x[0] >> 15U;
            x[2] = (x[2] * 0x5F356495U) + x[1];
            x[3] += static_cast<std::uint32_t>(std::uint64_t{x[2]} * 0x9E3779B9U >> 32U);
        }
        for (std::uint32_t step = 0; !is_integer && step < 8 * rounds; ++step) {
            const auto value = std::bit_cast<float>(x.at(step % 4));
            x.at(step % 4) = std::bit_cast<std::uint32_t>(std::fma(value, value, -1.9F));
        }
        sum += ((x[0] ^ x[1]) + (x[2] ^ x[3])) * ((2 * thread) + 1);
    }
    return sum;
}

float from_half(std::uint16_t bits) {
    const float size =
        bits == 0 ? 0
                  : std::ldexp(1024.0F + static_cast<float>(bits & 1023U), static_cast<int>(bits >> 10U & 31U) - 25);
    return (bits & 0x8000U) != 0 ? -size : size;
}

std::uint64_t tensor_sum(const std::uint16_t* inputs, std::uint32_t rounds) {
    std::uint64_t sum = 0;
    for (int row = 0; row < 64; ++row) {
        for (int column = 64; column < 192; ++column) {
            float product = 0;
            for (int at = 0; at < 16; ++at)
                product += from_half(inputs[(16 * row) + at]) * from_half(inputs[(16 * column) + at]);
            const std::uint64_t bits = std::bit_cast<std::uint32_t>(product * static_cast<float>(rounds));
            sum += bits * bits;
        }
    }
    return sum;
}

void run_arithmetic_kernel(const std::string& work, void** parameters, unsigned blocks) {
    const auto rounds = argument<std::uint32_t>(parameters, 2);
    const bool is_tensor = work == "tensor";
    const std::uint64_t sum = is_tensor ? tensor_sum(argument<std::uint16_t*>(parameters, 1), rounds)
                                        : chain_sum(work == "integer", argument<std::uint32_t*>(parameters, 1), rounds);
    const std::int64_t bad_sm = active_number("bad_sm." + work, -1);
    std::uint32_t sm = 0;
    for (auto& block : std::span(argument<cuwhy::kernels::BlockSum*>(parameters, 0), blocks)) {
        block = {block.sum + sum + (sm == bad_sm ? 1 : 0), sm, 1};
        sm = (sm + 1) % sm_count;
    }
    const double cycles_per_round = is_tensor ? 70 : 18;
    spend(cycles_per_round * rounds * blocks / sm_count, 1e6 * static_cast<double>(active_number("sm_mhz", 1980)),
          work);
}

}  // namespace

int design_attribute(int attribute) {
    const std::map<int, int> values{{13, 1'980'000}, {16, sm_count}, {18, 0}, {32, 1}, {36, 2'619'000}, {37, 5120}};
    return values.at(attribute);
}

bool run_active_kernel(const std::string& name, void** parameters, unsigned blocks) {
    const bool is_memory = name == "cuwhy_pattern" || name == "cuwhy_verify";
    if (!is_memory && name != "cuwhy_integer" && name != "cuwhy_fp32" && name != "cuwhy_tensor") return false;
    drain(*current());
    if (const int code = fault(name, current()->gpu)) current()->sticky_error = code;
    if (is_memory) {
        run_memory_kernel(name == "cuwhy_pattern", parameters, blocks);
    } else {
        run_arithmetic_kernel(name.substr(name.find('_') + 1), parameters, blocks);
    }
    return true;
}

void time_host_copy(std::size_t bytes) {
    if (current() != nullptr) spend(static_cast<double>(bytes), 52e9, "host");
}

void time_event() {
    stopwatch() = {0, stopwatch().since_event};
}

}  // namespace sim

/// Only for the last two events that were recorded.
SIM_EXPORT int cuEventElapsedTime(float* milliseconds) {
    *milliseconds = static_cast<float>(sim::stopwatch().between_events * 1000);
    return sim::trouble();
}

SIM_EXPORT int cuMemsetD8_v2(char* to, unsigned char value, std::size_t bytes) {
    if (const int code = sim::trouble()) return code;
    sim::drain(*sim::current());
    std::memset(to, value, bytes);
    return 0;
}

SIM_EXPORT int cuMemHostAlloc(char** address, std::size_t bytes, unsigned /*flags*/) {
    if (const int code = sim::fault("cuMemHostAlloc", sim::current()->gpu)) return code;
    *address = new char[bytes];
    return 0;
}

SIM_EXPORT int cuDeviceCanAccessPeer(int* can, int /*device*/, int /*peer*/) {
    *can = sim::number("without_p2p") == 0 ? 1 : 0;
    return 0;
}

SIM_EXPORT int cuCtxEnablePeerAccess(sim::GpuContext* /*peer*/, unsigned /*flags*/) {
    return 0;
}

/// A fault of either GPU's `peer_copy` strikes, and one of `lose_peer_copy` drops the data in silence.
SIM_EXPORT int cuMemcpyPeerAsync(char* to, const sim::GpuContext* target, const char* from,
                                 const sim::GpuContext* source, std::size_t bytes) {
    bool is_lost = false;
    for (const int gpu : {source->gpu, target->gpu}) {
        if (const int code = sim::fault("peer_copy", gpu)) return code;
        is_lost = is_lost || sim::fault("lose_peer_copy", gpu) != 0;
    }
    if (!is_lost) std::memcpy(to, from, bytes);
    const auto percent =
        std::min(sim::active_number("peers", 100, source->gpu), sim::active_number("peers", 100, target->gpu));
    sim::stopwatch().since_event += static_cast<double>(bytes) / (3.7e9 * static_cast<double>(percent));
    return 0;
}
