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

const Package* find_package(const PythonEnvironment& environment, std::string_view name) {
    return find_first(environment.packages, [&](const Package& package) { return package.name == name; });
}

}  // namespace cuwhy
