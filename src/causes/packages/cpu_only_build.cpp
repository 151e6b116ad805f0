#include "analysis/packages/fit.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "causes/cause.hpp"
#include "facts/packages.hpp"

namespace cuwhy::causes::cpu_only_build {
namespace {

bool is_cpu_only(const PythonEnvironment& environment, const Package& package) {
    if (package.name == "onnxruntime")
        return package.cpu_only && find_package(environment, "onnxruntime-gpu") == nullptr;
    // With both, the fault is that they share a folder.
    if (framework_of(package.name) == "TensorFlow" && find_package(environment, "tensorflow") != nullptr &&
        find_package(environment, "tensorflow-cpu") != nullptr)
        return false;
    if (package.name != "jaxlib") return package.cpu_only && !framework_of(package.name).empty();
    const auto is_plugin = [](const Package& other) { return other.name.starts_with("jax-cuda"); };
    return package.cuda == 0 && std::ranges::none_of(environment.packages, is_plugin);
}

Findings judge(const ProgramTarget& target, const PythonEnvironment& environment) {
    const auto uses_gpu = [](const Package& package) {
        return (package.cuda != 0 && (!framework_of(package.name).empty() || package.name.starts_with("jax-cuda"))) ||
               package.name == "onnxruntime-gpu";
    };
    const bool has_gpu_framework = std::ranges::any_of(environment.packages, uses_gpu);
    const bool has_cpu_torch = std::ranges::any_of(
        environment.packages, [](const Package& one) { return one.name == "torch" && one.cpu_only; });
    Findings findings;
    for (const auto& package : environment.packages) {
        if (!is_cpu_only(environment, package)) continue;
        // Beside a framework that uses the GPU, a second one is often there only for its data tools.
        const bool is_main = package.name == "torch" || (!has_gpu_framework && !has_cpu_torch &&
                                                         (target.was_named || package.name != "onnxruntime"));
        if (!is_main && !target.was_named) continue;
        const Severity severity = has_gpu_framework || !target.was_named ? Severity::warning : Severity::error;
        findings.push_back(
            {.severity = is_main ? severity : Severity::note,
             .confidence = Confidence::confirmed,
             .owner = Owner::user,
             .summary = formatted("{} {} is {}, so it cannot use a GPU", framework_of(package.name), package.version,
                                  std::string_view(package.name == "jaxlib" ? "installed without its CUDA plugin"
                                                                            : "a build without CUDA")),
             .evidence = {{Source::file, formatted("{} {}\tin {}", package.name, package.version, environment.prefix)}},
             .repairs = {repair_of(environment, package, Repair::Kind::refit)}});
    }
    return findings;
}

Findings rule(const Machine& machine) {
    Findings findings = for_each_environment(machine, judge);
    for (auto& finding : findings) finding.stands_alone = true;
    return findings;
}

}  // namespace

constexpr Cause cause{
    .title = "The program was built without CUDA",
    .symptoms = "\"Torch not compiled with CUDA enabled\", or a silent fall back to the CPU.",
    .explanation = "Many packages come in a CPU and a CUDA build under one name.",
    .remedy =
        "Install the CUDA build: PyTorch from its CUDA index, `jax[cuda12]`, `onnxruntime-gpu` alone, llama.cpp with "
        "`-DGGML_CUDA=ON`.",
    .quiet_when = "The CUDA build is there, and a library that it needs is what is missing.",
    .on_programs = rule,
    .usual_owner = Owner::user,
};

}  // namespace cuwhy::causes::cpu_only_build
