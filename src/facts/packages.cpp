#include "facts/packages.hpp"

#include <array>

#include "base/ranges.hpp"

namespace cuwhy {

std::string_view without_cuda_suffix(std::string_view package) {
    const auto dash = package.rfind("-cu");
    if (dash == std::string_view::npos) return package;
    std::string_view rest = package.substr(dash + 3);
    if (rest.starts_with("da")) rest.remove_prefix(2);
    return !rest.empty() && rest.find_first_not_of("0123456789x") == std::string_view::npos ? package.substr(0, dash)
                                                                                            : package;
}

std::string_view framework_of(std::string_view package) {
    constexpr auto frameworks =
        std::to_array<std::pair<std::string_view, std::string_view>>({{"torch", "PyTorch"},
                                                                      {"tensorflow", "TensorFlow"},
                                                                      {"tensorflow-cpu", "TensorFlow"},
                                                                      {"tensorflow-gpu", "TensorFlow"},
                                                                      {"tf-nightly", "TensorFlow"},
                                                                      {"jaxlib", "JAX"},
                                                                      {"cupy", "CuPy"},
                                                                      {"numba", "Numba"},
                                                                      {"onnxruntime", "ONNX Runtime"},
                                                                      {"onnxruntime-gpu", "ONNX Runtime"},
                                                                      {"vllm", "vLLM"},
                                                                      {"cudf", "RAPIDS"},
                                                                      {"libcudf", "RAPIDS"},
                                                                      {"cuml", "RAPIDS"},
                                                                      {"libcuml", "RAPIDS"},
                                                                      {"cugraph", "RAPIDS"},
                                                                      {"libcugraph", "RAPIDS"},
                                                                      {"cucim", "RAPIDS"},
                                                                      {"kvikio", "RAPIDS"},
                                                                      {"libkvikio", "RAPIDS"},
                                                                      {"rmm", "RAPIDS"},
                                                                      {"librmm", "RAPIDS"}});
    const auto* found =
        find_first(frameworks, [&](const auto& row) { return row.first == without_cuda_suffix(package); });
    return found != nullptr ? found->second : "";
}

bool opens_cufile(std::string_view package) {
    const std::string_view name = without_cuda_suffix(package);
    return name == "cucim" || name == "kvikio" || name == "cudf";
}

std::string shared_folder(std::string_view package) {
    constexpr auto shared = std::to_array<std::string_view>(
        {"cupy", "onnxruntime", "nvidia-cudnn", "nvidia-nccl", "nvidia-cusparselt", "nvidia-nvshmem", "tensorflow",
         "pylibcudf", "pylibcugraph", "pylibraft", "libraft", "cuvs", "libcuvs"});
    if (package == "tensorflow-cpu") return "tensorflow";
    const std::string_view name = package == "onnxruntime-gpu" ? "onnxruntime" : without_cuda_suffix(package);
    return holds(shared, name) || framework_of(name) == "RAPIDS" ? std::string(name) : "";
}

bool is_jax_plugin(std::string_view package) {
    return package.starts_with("jax-cuda") && package.ends_with("-plugin");
}

bool is_torch_companion(std::string_view package) {
    return package == "torchvision" || package == "torchaudio";
}

std::string module_name(std::string_view path) {
    constexpr std::string_view mark = "-packages/";
    const auto at = path.rfind(mark);
    path.remove_prefix(at != std::string_view::npos ? at + mark.size() : path.rfind('/') + 1);
    std::string name(path.substr(0, path.find('.', path.rfind('/') + 1)));
    std::ranges::replace(name, '/', '.');
    return name;
}

const Package* find_package(const PythonEnvironment& environment, std::string_view name) {
    return find_first(environment.packages, [&](const Package& package) { return package.name == name; });
}

}  // namespace cuwhy
