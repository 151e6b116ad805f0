#include "nvidia/gpu_code.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "nvidia/versions.hpp"

namespace cuwhy::nvidia {
namespace {

struct Library {
    std::string_view start;
    std::string_view wheel;
};

/// A name that begins another comes after it.
constexpr auto libraries = std::to_array<Library>({
    {"libcudart", "nvidia-cuda-runtime"},
    {"libcublas", "nvidia-cublas"},
    {"libcudnn", "nvidia-cudnn"},
    {"libcufft", "nvidia-cufft"},
    {"libcurand", "nvidia-curand"},
    {"libcusolver", "nvidia-cusolver"},
    {"libcusparseLt", "nvidia-cusparselt"},
    {"libcusparse", "nvidia-cusparse"},
    {"libnccl", "nvidia-nccl"},
    {"libnvJitLink", "nvidia-nvjitlink"},
    {"libnvrtc", "nvidia-cuda-nvrtc"},
    {"libcupti", "nvidia-cuda-cupti"},
    {"libnvToolsExt", "nvidia-nvtx"},
    {"libcufile", "nvidia-cufile"},
    {"libnpp", "nvidia-npp"},
    {"libnvjpeg", "nvidia-nvjpeg"},
    {"libnvshmem", "nvidia-nvshmem"},
    {"libnvfatbin", "nvidia-nvfatbin"},
    {"libcutensor", "cutensor"},
    {"libnvinfer", ""},
    {"libnvvm", ""},
    {"libnvcomp", ""},
    {"libnvblas", "nvidia-cublas"},
    {"libnvonnxparser", ""},
});

const Library* find_library(std::string_view name) {
    const auto* found =
        std::ranges::find_if(libraries, [&](const Library& one) { return name.starts_with(one.start); });
    return found != libraries.end() ? found : nullptr;
}

}  // namespace

bool code_runs_on(bool is_ptx, int arch, std::string_view suffix, int gpu) {
    if (suffix == "a") return arch == gpu;
    return arch <= gpu && ((is_ptx && suffix.empty()) || arch / 10 == gpu / 10);
}

bool needs_own_code(int gpu, int cuda) {
    return gpu == 53 || gpu == 62 || ((gpu == 72 || gpu == 87) && cuda < 13020);
}

int newest_ptx(int cuda) {
    const int major = cuda_major(cuda);
    const int minor = cuda % 1000 / 10;
    if (major <= 8) return 50;
    if (major <= 10) return 60 + ((major - 9) * 3) + minor;
    // 12.6 brought no new PTX.
    return ((major - 4) * 10) + minor - (major == 12 && minor >= 6 ? 1 : 0);
}

int first_cuda_with_ptx(int ptx_version) {
    const int minor = ptx_version % 10;
    if (ptx_version < 70) return minor < 3 ? 9000 + (minor * 10) : 10000 + ((minor - 3) * 10);
    return (((ptx_version / 10) + 4) * 1000) + ((minor + (ptx_version / 10 == 8 && minor >= 6 ? 1 : 0)) * 10);
}

int first_cuda_for(int gpu) {
    constexpr auto firsts = std::to_array<std::pair<int, int>>({{121, 12090},
                                                                {120, 12080},
                                                                {110, 13000},
                                                                {103, 12090},
                                                                {100, 12080},
                                                                {89, 11080},
                                                                {86, 11010},
                                                                {80, 11000},
                                                                {75, 10000},
                                                                {0, 9000}});
    return std::ranges::find_if(firsts, [&](const auto& row) { return gpu >= row.first; })->second;
}

std::optional<int> last_cuda_major_for(int gpu) {
    if (gpu >= 75) return std::nullopt;
    if (gpu >= 50) return 12;
    return gpu >= 35 ? 11 : 10;
}

std::optional<int> parse_arch(std::string_view text) {
    for (const std::string_view prefix : {"sm_", "sm", "compute_"}) {
        if (text.starts_with(prefix)) text.remove_prefix(prefix.size());
    }
    if (text.ends_with('a') || text.ends_with('f')) text.remove_suffix(1);
    std::string digits(text);
    if (digits.size() > 2 && digits[digits.size() - 2] == '.') digits.erase(digits.size() - 2, 1);
    const auto arch = parse_number(digits);
    return arch && *arch >= 20 && *arch < 300 ? arch : std::nullopt;
}

bool is_driver_library(std::string_view name) {
    return name.starts_with("libcuda.so") || name.starts_with("libnvidia-") || name.starts_with("libnvcuvid.so") ||
           name.starts_with("libnvoptix.so");
}

bool is_cuda_library(std::string_view name) {
    return find_library(name) != nullptr;
}

std::string_view wheel_of(std::string_view name) {
    const Library* library = find_library(name);
    return library != nullptr ? library->wheel : "";
}

}  // namespace cuwhy::nvidia
