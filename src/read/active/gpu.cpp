#include "read/active/gpu.hpp"

#include "kernels/ptx.hpp"

namespace cuwhy {
namespace {

namespace cu = nvidia::cu;

}  // namespace

TestGpu::TestGpu(Calls cuda, int ordinal) : cuda_(cuda) {
    cuda_(cu::device_get, &device_, ordinal);
    cuda_(cu::primary_context_retain, &context_, device_);
    enter();
    const cu::Handle module = load(kernels::ptx::memory);
    fill_ = kernel(module, "cuwhy_pattern");
    verify_ = kernel(module, "cuwhy_verify");
    cuda_(cu::event_create, &started_, cu::event_blocking);
    cuda_(cu::event_create, &ended_, cu::event_blocking);
    mismatches_ = allocate(sizeof(kernels::Mismatches));
    cuda_(cu::set_bytes, mismatches_.start, 0, mismatches_.bytes);
}

Design TestGpu::design() const {
    const auto attribute = [&](int which) {
        int value = 0;
        const bool is_known = cuda_.ok() && cuda_.code_of(cu::device_get_attribute, &value, which, device_) == 0;
        return is_known ? static_cast<unsigned>(std::max(value, 0)) : 0;
    };
    return {.sms = attribute(cu::attribute_sms),
            .sm_mhz = attribute(cu::attribute_clock_khz) / 1000,
            .memory_mhz = attribute(cu::attribute_memory_clock_khz) / 1000,
            .bus_bits = attribute(cu::attribute_bus_bits),
            .has_ecc = attribute(cu::attribute_ecc) != 0,
            .is_integrated = attribute(cu::attribute_integrated) != 0};
}

GpuMemory TestGpu::memory() const {
    std::size_t free = 0;
    std::size_t total = 0;
    cuda_(cu::memory_left, &free, &total);
    return {total, free, std::nullopt};
}

Region TestGpu::allocate(std::uint64_t bytes) const {
    Region region{0, bytes};
    cuda_(cu::memory_allocate, &region.start, bytes);
    return region;
}

cu::Handle TestGpu::load(const char* ptx) const {
    cu::Handle module = nullptr;
    cuda_(cu::module_load_data, &module, ptx);
    return module;
}

cu::Handle TestGpu::kernel(cu::Handle module, const char* name) const {
    cu::Handle function = nullptr;
    cuda_(cu::module_get_function, &function, module, name);
    return function;
}

void TestGpu::fill(Region region, kernels::Pattern pattern) const {
    launch(fill_, region.bytes / kernels::block_bytes, region.start, pattern.seed, pattern.flip);
}

void TestGpu::verify(Region region, kernels::Pattern pattern) const {
    launch(verify_, region.bytes / kernels::block_bytes, region.start, pattern.seed, pattern.flip, mismatches_.start);
}

void TestGpu::collect(WrongWords& wrong) const {
    kernels::Mismatches found;
    if (!cuda_(cu::copy_to_host, &found, mismatches_.start, sizeof found) || found.count == 0) return;
    add_mismatches(wrong, found);
    cuda_(cu::set_bytes, mismatches_.start, 0, mismatches_.bytes);
}

double TestGpu::time(const std::function<void()>& queue, const std::function<void()>& meanwhile) const {
    cuda_(cu::event_record, started_, nullptr);
    queue();
    if (cuda_(cu::event_record, ended_, nullptr) && meanwhile) meanwhile();
    cuda_(cu::event_synchronize, ended_);
    float milliseconds = 0;
    cuda_(cu::event_milliseconds, &milliseconds, started_, ended_);
    constexpr double resolution = 1e-6;
    return std::max(resolution, static_cast<double>(milliseconds) / 1000);
}

void add_mismatches(WrongWords& wrong, const kernels::Mismatches& mismatches) {
    wrong.count += mismatches.count;
    wrong.stopped_counting = wrong.stopped_counting || mismatches.count >= kernels::Mismatches::most;
    for (std::size_t at = 0; at < mismatches.count && wrong.first.size() < mismatches.first.size(); ++at) {
        const kernels::Mismatch& word = mismatches.first.at(at);
        wrong.first.push_back({word.address, word.expected, word.found});
    }
}

}  // namespace cuwhy
