#include "analysis/packages/package_conflicts.hpp"

#include <map>

#include "analysis/packages/fit.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "facts/packages.hpp"
#include "facts/requirements.hpp"
#include "nvidia/gpu_code.hpp"
#include "nvidia/versions.hpp"

namespace cuwhy {
namespace {

using Packages = std::vector<const Package*>;

Finding conflict(Severity severity, std::string summary, const Packages& packages, Repairs repairs) {
    Finding finding{
        .severity = severity, .owner = Owner::user, .summary = std::move(summary), .repairs = std::move(repairs)};
    for (const Package* package : packages) {
        const std::string built =
            package->cuda != 0 ? formatted("for CUDA {}", nvidia::cuda_major(package->cuda)) : "installed";
        finding.evidence.push_back({Source::file, formatted("{} {}\t{}", package->name, package->version,
                                                            package->cpu_only ? "without CUDA" : built)});
    }
    return finding;
}

void add_overwrites(const PythonEnvironment& environment, Findings& findings) {
    std::map<std::string, Packages> by_folder;
    for (const auto& package : environment.packages) by_folder[shared_folder(package.name)].push_back(&package);
    for (const auto& [folder, packages] : by_folder) {
        if (folder.empty() || packages.size() < 2) continue;
        Strings names;
        for (const Package* package : packages) names.push_back(package->name);
        // TensorFlow's files tell which of the two came last.
        const bool may_work = folder.starts_with("nvidia-") ||
                              (folder == "tensorflow" && !std::ranges::all_of(packages, &Package::cpu_only));
        findings.push_back(
            conflict(may_work ? Severity::warning : Severity::error,
                     join(names, " and ") + " install into one folder, so the last one overwrote the other's files",
                     packages, {repair_of(environment, *packages.front(), Repair::Kind::keep_one)}));
    }
}

void add_second_jax_plugin(const PythonEnvironment& environment, Findings& findings) {
    Packages plugins;
    for (const auto& package : environment.packages) {
        if (is_jax_plugin(package.name)) plugins.push_back(&package);
    }
    if (plugins.size() < 2) return;
    findings.push_back(conflict(Severity::warning, "JAX has plugins for two versions of CUDA, and can use only one",
                                plugins, {repair_of(environment, *plugins.front(), Repair::Kind::match)}));
}

/// An upgrade leaves these optional wheels behind, since FlashInfer does not require them.
void add_stale_flashinfer_kernels(const PythonEnvironment& environment, Findings& findings) {
    const Package* flashinfer = find_package(environment, "flashinfer-python");
    for (const char* name : {"flashinfer-cubin", "flashinfer-jit-cache"}) {
        const Package* kernels = find_package(environment, name);
        if (flashinfer == nullptr || kernels == nullptr ||
            release_of(kernels->version) == release_of(flashinfer->version))
            continue;
        const Package* application = find_first(
            environment.packages, [&](const Package& one) { return contains(requirement_on(one, name), "=="); });
        findings.push_back(
            conflict(Severity::error,
                     formatted("{} {} does not match FlashInfer {}, which then refuses to be imported", kernels->name,
                               kernels->version, flashinfer->version),
                     {flashinfer, kernels},
                     {application != nullptr ? repair_of(environment, *application, Repair::Kind::restore)
                                             : repair_of(environment, *kernels, Repair::Kind::remove)}));
        if (application != nullptr) continue;
        findings.back().fix = {formatted(
            "without it, FlashInfer downloads or compiles each kernel at its first use; to avoid that, install {} {} "
            "from FlashInfer's own index",
            kernels->name, flashinfer->version)};
    }
}

/// These releases import `triton.ops` wherever Triton is installed, and no metadata says so.
void add_old_bitsandbytes(const PythonEnvironment& environment, Findings& findings) {
    const Package* bitsandbytes = find_package(environment, "bitsandbytes");
    const Package* triton = find_package(environment, "triton");
    if (bitsandbytes == nullptr || triton == nullptr ||
        !satisfies(bitsandbytes->version, "bitsandbytes>=0.39,<0.45.1") || !satisfies(triton->version, "triton>=3.2"))
        return;
    findings.push_back(conflict(Severity::error,
                                formatted("bitsandbytes {} imports triton.ops, which Triton {} no longer has",
                                          bitsandbytes->version, triton->version),
                                {bitsandbytes, triton},
                                {addition_for(environment, *bitsandbytes, "bitsandbytes>0.45.0")}));
}

void add_mixed_majors(const PythonEnvironment& environment, const Package* torch, Findings& findings) {
    Packages frameworks;
    for (const auto& package : environment.packages) {
        const bool is_companion = torch != nullptr && is_torch_companion(package.name);
        const bool differs = is_companion && torch->cuda != 0 &&
                             (package.cpu_only || (package.cuda != 0 && nvidia::cuda_major(package.cuda) !=
                                                                            nvidia::cuda_major(torch->cuda)));
        if (differs) {
            findings.push_back(conflict(package.cpu_only ? Severity::warning : Severity::error,
                                        formatted("{} and PyTorch are not built for the same CUDA", package.name),
                                        {torch, &package}, {repair_of(environment, package, Repair::Kind::match)}));
        }
        if (package.cuda != 0 && (!framework_of(package.name).empty() || package.name.ends_with("-plugin")))
            frameworks.push_back(&package);
    }
    const auto differ = [](const Package* a, const Package* b) {
        return nvidia::cuda_major(a->cuda) != nvidia::cuda_major(b->cuda);
    };
    if (!findings.empty() || std::ranges::adjacent_find(frameworks, differ) == frameworks.end()) return;
    findings.push_back(conflict(Severity::warning,
                                "the frameworks here are built for different major versions of CUDA; each may work "
                                "alone, but they clash in one process",
                                frameworks, {}));
    findings.back().fix = {"install builds for one CUDA version, or give each its own environment"};
}

}  // namespace

Findings package_conflicts(const PythonEnvironment& environment) {
    const Package* torch = find_package(environment, "torch");
    Findings findings;
    add_overwrites(environment, findings);
    add_second_jax_plugin(environment, findings);
    add_mixed_majors(environment, torch, findings);
    add_stale_flashinfer_kernels(environment, findings);
    add_old_bitsandbytes(environment, findings);
    return findings;
}

bool takes_newest_wheels(const Package& package) {
    const std::string_view framework = framework_of(package.name);
    return package.build.empty() && ((framework == "CuPy" && satisfies(package.version, "cupy>=14")) ||
                                     (framework == "RAPIDS" && satisfies(package.version, "cudf>=25.10")));
}

std::vector<const Package*> toolkit_wheels_after(const PythonEnvironment& environment, int major) {
    constexpr auto starts = std::to_array<std::string_view>(
        {"nvidia-cuda-", "nvidia-cublas", "nvidia-cufft", "nvidia-cufile", "nvidia-curand", "nvidia-cusolver",
         "nvidia-cusparse", "nvidia-nvfatbin", "nvidia-nvjitlink", "nvidia-nvvm"});
    const Package* nvrtc = find_package(environment, "nvidia-cuda-nvrtc");
    if (nvrtc == nullptr || !satisfies(nvrtc->version, formatted("{}>={}", nvrtc->name, std::max(major + 1, 13))))
        return {};
    Packages wheels;
    for (const auto& wheel : environment.packages) {
        if (wheel.cuda == 0 && std::ranges::any_of(starts, [&](auto start) { return wheel.name.starts_with(start); }))
            wheels.push_back(&wheel);
    }
    return wheels;
}

bool lacks_torch_symbol(const LinkProblem& problem) {
    return problem.fault == LinkFault::symbol_missing && !nvidia::is_cuda_library(problem.name) &&
           problem.package != "torch" && !problem.package.empty();
}

}  // namespace cuwhy
