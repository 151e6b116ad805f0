#include "tracer/guard/arguments.hpp"

#include <cstring>

namespace cuwhy::tracer {
namespace {

std::optional<std::vector<std::size_t>> ask_for_parameters(const Driver& driver, Word kernel) {
    const auto ask = [&](const auto& get_parameter) {
        std::vector<std::size_t> sizes;
        for (std::size_t offset = 0, bytes = 0; get_parameter(kernel, sizes.size(), &offset, &bytes) == cu::success;)
            sizes.push_back(bytes);
        return sizes;
    };
    const char* name = nullptr;
    // A launch takes either kind of handle. Each list ends with an error, so an empty one tells nothing.
    auto sizes = driver.get_function_name(&name, kernel) == cu::success ? ask(driver.get_function_parameter)
                                                                        : ask(driver.get_kernel_parameter);
    return sizes.empty() ? std::nullopt : std::optional(std::move(sizes));
}

void add_words(std::vector<Pointer>& pointers, const void* argument, std::size_t bytes) {
    constexpr Word lowest = Word{1} << 32U;
    constexpr Word highest = Word{1} << 57U;
    for (std::size_t at = 0; at + sizeof(Word) <= bytes; at += sizeof(Word)) {
        Word word = 0;
        std::memcpy(&word, static_cast<const char*>(argument) + at, sizeof word);
        if (word >= lowest && word < highest) pointers.push_back({word, at == 0});
    }
}

/// The other way to pass arguments: a list of keys and values that names one buffer.
void add_buffer(std::vector<Pointer>& pointers, const Word* extra) {
    const void* buffer = nullptr;
    std::size_t bytes = 0;
    for (; extra[0] == api::extra_buffer || extra[0] == api::extra_buffer_size; extra += 2) {
        if (extra[0] == api::extra_buffer) buffer = reinterpret_cast<const void*>(extra[1]);
        if (extra[0] == api::extra_buffer_size) bytes = *reinterpret_cast<const std::size_t*>(extra[1]);
    }
    if (buffer != nullptr) add_words(pointers, buffer, bytes);
}

RARELY_CALLED Origin learn_origin(const Invocation& launch) {
    // Those that CuPy and torch.compile write.
    constexpr auto generated =
        std::to_array<std::string_view>({"cupy_", "triton_poi_", "triton_per_", "triton_red_", "triton_tem_"});
    Kernel& kernel = *launch.kernel;
    auto sizes = ask_for_parameters(launch.driver, launch.role('K'));
    const bool is_generated =
        std::ranges::any_of(generated, [&](std::string_view start) { return kernel.name.starts_with(start); });
    const Origin origin = is_generated ? Origin::framework : origin_of_call();
    const std::lock_guard lock(launch.process.mutex);
    if (kernel.origin == Origin::unknown) kernel.parameter_bytes = std::move(sizes);
    return kernel.origin = origin;
}

}  // namespace

Origin origin_of_call() {
    constexpr auto vendors = std::to_array<std::string_view>(
        {"libcublas", "libcudnn", "libcudss", "libcufft", "libcufile", "libcurand", "libcusolver", "libcusparse",
         "libcutensor", "libmpi", "libnccl", "libnpp", "libnvinfer", "libnvjpeg", "libnvshmem", "libuct"});
    const std::string file = calling_file();
    if (file.starts_with("libtorch_cuda") || file.starts_with("libc10_cuda")) return Origin::framework;
    const bool is_vendors = std::ranges::any_of(vendors, [&](std::string_view name) { return file.starts_with(name); });
    return is_vendors ? Origin::vendor : Origin::user;
}

Origin origin_of_kernel(const Invocation& launch) {
    const Origin known = launch.kernel->origin;
    return known != Origin::unknown ? known : learn_origin(launch);
}

std::optional<std::vector<Pointer>> pointers_in(const Invocation& launch) {
    const std::size_t position = launch.call.effect == Effect::launch_configured ? 2 : 9;
    const auto* arguments = reinterpret_cast<void* const*>(launch.arguments[position]);
    const auto& sizes = launch.kernel->parameter_bytes;
    std::vector<Pointer> pointers;
    pointers.reserve(48);
    if (arguments == nullptr) {
        const bool has_extra = launch.call.name != "cuLaunchCooperativeKernel" && launch.arguments[position + 1] != 0;
        if (has_extra) add_buffer(pointers, reinterpret_cast<const Word*>(launch.arguments[position + 1]));
        return pointers;
    }
    if (!sizes) return std::nullopt;
    for (std::size_t at = 0; at < sizes->size(); ++at) add_words(pointers, arguments[at], (*sizes)[at]);
    return pointers;
}

}  // namespace cuwhy::tracer
