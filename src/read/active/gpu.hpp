#pragma once

#include <functional>

#include "facts/active.hpp"
#include "kernels/pattern.hpp"
#include "nvidia/active_abi.hpp"
#include "read/active/calls.hpp"

namespace cuwhy {

/// Some of a GPU's memory, in whole mebibytes.
struct Region {
    nvidia::cu::DevicePointer start = 0;
    std::uint64_t bytes = 0;
};

/// A context with the memory kernels, for the rest of a probe's life. All but `enter` act on the current context.
class TestGpu {
public:
    TestGpu(Calls cuda, int ordinal);

    void enter() const { cuda_(nvidia::cu::context_set_current, context_); }
    [[nodiscard]] nvidia::cu::Handle context() const { return context_; }
    [[nodiscard]] int device() const { return device_; }
    [[nodiscard]] Design design() const;
    [[nodiscard]] GpuMemory memory() const;

    [[nodiscard]] Region allocate(std::uint64_t bytes) const;
    [[nodiscard]] nvidia::cu::Handle load(const char* ptx) const;
    [[nodiscard]] nvidia::cu::Handle kernel(nvidia::cu::Handle module, const char* name) const;
    template <typename... Arguments>
    void launch(nvidia::cu::Handle function, std::uint64_t blocks, Arguments... arguments) const {
        std::array<void*, sizeof...(Arguments)> pointers{&arguments...};
        cuda_(nvidia::cu::launch_kernel, function, static_cast<unsigned>(blocks), 1, 1, kernels::block_threads, 1, 1, 0,
              nullptr, pointers.data(), nullptr);
    }

    /// These two only queue their work.
    void fill(Region region, kernels::Pattern pattern) const;
    void verify(Region region, kernels::Pattern pattern) const;
    /// Adds what `verify` has found since the last time.
    void collect(WrongWords& wrong) const;

    /// The seconds that the GPU took for what `queue` gave it. `meanwhile` runs as it works.
    double time(const std::function<void()>& queue, const std::function<void()>& meanwhile = {}) const;

private:
    Calls cuda_;
    int device_ = 0;
    nvidia::cu::Handle context_ = nullptr;
    nvidia::cu::Handle fill_ = nullptr;
    nvidia::cu::Handle verify_ = nullptr;
    nvidia::cu::Handle started_ = nullptr;
    nvidia::cu::Handle ended_ = nullptr;
    Region mismatches_;
};

void add_mismatches(WrongWords& wrong, const kernels::Mismatches& mismatches);

}  // namespace cuwhy
