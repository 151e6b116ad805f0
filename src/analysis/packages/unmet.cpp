#include "analysis/packages/unmet.hpp"

#include "analysis/packages/fit.hpp"
#include "base/format.hpp"
#include "base/paths.hpp"
#include "base/ranges.hpp"
#include "facts/packages.hpp"
#include "facts/requirements.hpp"
#include "nvidia/gpu_code.hpp"
#include "nvidia/versions.hpp"

namespace cuwhy {
namespace {

/// The file that is loaded in place of one of the wheel's.
const ProgramFile* stand_in_for(const ProgramTarget& target, const Package& wheel) {
    return find_first(target.files, [&](const ProgramFile& file) {
        return nvidia::wheel_of(file_name(file.taken.path)) == without_cuda_suffix(wheel.name) &&
               !contains(file.taken.path, "-packages/");
    });
}

bool is_of_series_or_newer(std::string_view version, std::string_view oldest) {
    return !version.empty() && std::is_gteq(compare_versions(series_of(version), series_of(oldest)));
}

Finding unmet_finding(const Package& user, const Package& used, const std::string& requirement, std::string summary) {
    return {.owner = Owner::user,
            .summary = std::move(summary),
            .evidence = {{Source::file, formatted("{} {}\trequires {}", user.name, user.version, requirement)},
                         {Source::file, formatted("{} {}\tinstalled", used.name, used.version)}}};
}

std::optional<Finding> judge_requirement(const ProgramTarget& target, const PythonEnvironment& environment,
                                         const Package& user, const std::string& requirement) {
    const Package* used = find_package(environment, required_name(requirement));
    // conda solves by its own records, and the wheel's metadata inside is often stale.
    if (used == nullptr || !user.build.empty() || satisfies(used->version, requirement)) return std::nullopt;
    const std::string oldest = oldest_accepted(requirement);
    const std::string_view framework = is_jax_plugin(user.name) ? "JAX" : framework_of(user.name);
    Finding finding =
        unmet_finding(user, *used, requirement,
                      formatted("{} {} does not work with {} {}", user.name, user.version, used->name, used->version));
    const bool is_cudnn = used->name.starts_with("nvidia-cudnn-cu");
    // JAX's plugin tests the versions of these as it starts, and falls back to the CPU.
    constexpr std::array tested_by_jax{"nvidia-cublas", "nvidia-cuda-cupti", "nvidia-cuda-runtime", "nvidia-cusparse"};
    if ((is_cudnn && !framework.empty()) ||
        (is_jax_plugin(user.name) && holds(tested_by_jax, without_cuda_suffix(used->name)))) {
        // A newer one will do, and so will one of the machine's that comes first.
        const ProgramFile* other = stand_in_for(target, *used);
        if (oldest.empty() || is_of_series_or_newer(used->version, oldest) ||
            (other != nullptr && is_of_series_or_newer(other->taken.version, oldest)))
            return std::nullopt;
        finding.summary =
            formatted("{} {} needs {} {} or newer, and the installed wheel has {}", user.name, user.version,
                      is_cudnn ? "cuDNN" : used->name, series_of(oldest), series_of(used->version));
        finding.repairs = {user.name == "torch" ? repair_of(environment, user, Repair::Kind::restore)
                                                : addition_for(environment, user, requirement)};
    } else if (user.name.starts_with("jax") && used->name.starts_with("jax")) {
        finding.repairs = {repair_of(environment, user, Repair::Kind::match)};
    } else if (framework == "RAPIDS" && framework_of(used->name) == "RAPIDS" && user.cuda == used->cuda &&
               series_of(user.version) != series_of(used->version)) {
        const Package* lead = find_first(environment.packages, [&](const Package& one) {
            return framework_of(one.name) == "RAPIDS" &&
                   std::ranges::none_of(environment.packages, [&](const Package& other) {
                       return framework_of(other.name) == "RAPIDS" && !requirement_on(other, one.name).empty();
                   });
        });
        finding.repairs = {repair_of(environment, lead != nullptr ? *lead : user, Repair::Kind::restore)};
    } else if (user.name == "torch" && used->name == "triton" && series_of(oldest) != series_of(used->version)) {
        finding.severity = Severity::warning;
        finding.summary = formatted("torch {} is made for triton {}, so torch.compile may fail with triton {}",
                                    user.version, series_of(oldest), used->version);
        finding.repairs = {repair_of(environment, user, Repair::Kind::restore)};
    } else {
        return std::nullopt;
    }
    return finding;
}

/// jaxlib takes a plugin only of its own version, and no metadata says so.
void add_plugin_mismatches(const PythonEnvironment& environment, Findings& findings) {
    const Package* jaxlib = find_package(environment, "jaxlib");
    for (const auto& plugin : environment.packages) {
        if (jaxlib == nullptr || !is_jax_plugin(plugin.name) ||
            std::is_eq(compare_versions(plugin.version, jaxlib->version)))
            continue;
        findings.push_back(
            {.owner = Owner::user,
             .summary = formatted("{} {} does not match jaxlib {}, so JAX leaves out its GPU kernels", plugin.name,
                                  plugin.version, jaxlib->version),
             .evidence = {{Source::file, formatted("{} {}\tin {}", plugin.name, plugin.version, environment.prefix)},
                          {Source::file,
                           formatted("jaxlib {}\ttakes only a plugin of the same version", jaxlib->version)}},
             .repairs = {repair_of(environment, plugin, Repair::Kind::match)}});
    }
}

/// The plugin's other half is what registers the GPU.
void add_plugins_without_runtime(const PythonEnvironment& environment, Findings& findings) {
    for (const auto& plugin : environment.packages) {
        const std::string name = formatted("jax-cuda{}-pjrt", nvidia::cuda_major(plugin.cuda));
        const std::string requirement = is_jax_plugin(plugin.name) ? requirement_on(plugin, name) : "";
        if (requirement.empty() || find_package(environment, name) != nullptr) continue;
        findings.push_back(
            {.owner = Owner::user,
             .summary = formatted("{} is not installed, so JAX cannot use its CUDA plugin and runs on the CPU", name),
             .evidence = {{Source::file, formatted("{} {}\trequires {}", plugin.name, plugin.version, requirement)}},
             .repairs = {repair_of(environment, plugin, Repair::Kind::match)}});
    }
}

std::string likely_twin(const Package& wheel) {
    if (wheel.name.starts_with("onnxruntime")) return wheel.name == "onnxruntime" ? "onnxruntime-gpu" : "onnxruntime";
    if (wheel.name.starts_with("tensorflow")) return wheel.name == "tensorflow" ? "tensorflow-cpu" : "tensorflow";
    const int other = nvidia::cuda_major(wheel.cuda) == 12 ? 13 : 12;
    const std::string_view name = without_cuda_suffix(wheel.name);
    return name == "cupy" ? formatted("cupy-cuda{}x", other) : formatted("{}-cu{}", name, other);
}

}  // namespace

Findings unmet_requirements(const ProgramTarget& target, const PythonEnvironment& environment) {
    Findings findings;
    add_plugin_mismatches(environment, findings);
    add_plugins_without_runtime(environment, findings);
    for (const auto& user : environment.packages) {
        for (const auto& requirement : user.requirements.value_or(Strings{})) {
            auto finding = judge_requirement(target, environment, user, requirement);
            const auto is_same_fault = [&](const Finding& known) {
                const Repair& repair = known.repairs.front();
                return repair.kind == finding->repairs.front().kind && known.severity == finding->severity &&
                       repair.requirement == finding->repairs.front().requirement &&
                       (repair.kind == Repair::Kind::match || repair.package == finding->repairs.front().package);
            };
            if (finding && std::ranges::none_of(findings, is_same_fault)) findings.push_back(std::move(*finding));
        }
    }
    return findings;
}

const Package* wheel_that_lost(const PythonEnvironment& environment, std::string_view library) {
    return find_first(environment.packages, [&](const Package& wheel) {
        return wheel.lost &&
               std::ranges::any_of(*wheel.lost, [&](const auto& path) { return file_name(path) == library; });
    });
}

Findings hollow_wheels(const ProgramTarget& target, const PythonEnvironment& environment) {
    Findings findings;
    for (const auto& wheel : environment.packages) {
        if (!wheel.lost || wheel.lost->empty()) continue;
        const LinkProblem* problem = find_first(target.problems, [&](const LinkProblem& one) {
            return one.stops_loading && wheel_that_lost(environment, one.name) == &wheel;
        });
        const ProgramFile* other = stand_in_for(target, wheel);
        if (other != nullptr && wheel_that_lost(environment, file_name(other->taken.path)) != &wheel) other = nullptr;
        const bool has_twin = !shared_folder(wheel.name).empty();
        const auto is_source = [](const std::string& path) { return path.ends_with(".py"); };
        const auto count = std::ssize(*wheel.lost) - std::ranges::count_if(*wheel.lost, is_source);
        // Images are often made smaller by deleting libraries that nothing loads.
        const bool lost_its_core = std::ranges::any_of(*wheel.lost, [&](const std::string& path) {
            return is_source(path) || contains(path, "/_core/core.") || contains(path, "_pybind11_state") ||
                   path.starts_with("torch/_C.") || file_name(path).starts_with("libcudnn_graph") ||
                   file_name(path) == std::string(without_cuda_suffix(wheel.name)) + ".so";
        });
        if (problem == nullptr && other == nullptr && !lost_its_core) continue;

        // Only torch.compile and Triton's own users need Triton.
        const bool gets_by = wheel.name == "triton" || (problem == nullptr && other != nullptr &&
                                                        is_of_series_or_newer(other->taken.version, wheel.version));
        Finding& finding = findings.emplace_back(
            Finding{.severity = gets_by ? Severity::warning : Severity::error,
                    .confidence = Confidence::confirmed,
                    .owner = Owner::user,
                    .summary = formatted("{} {} is listed as installed, but {} of its libraries {} gone", wheel.name,
                                         wheel.version, count, std::string_view(count == 1 ? "is" : "are")),
                    .evidence = {{Source::file, formatted("{}\tlisted, but not there", wheel.lost->front())}},
                    .repairs = {repair_of(environment, wheel, Repair::Kind::reinstall)}});
        if (problem != nullptr) finding.evidence.push_back(chain_evidence(problem->chain, problem->name));
        if (other != nullptr) finding.evidence.push_back(placement_evidence(other->taken, "loaded in its place"));
        if (has_twin)
            finding.evidence.push_back(
                {Source::file, formatted("this happens when a wheel that shares its folder, such as {}, is uninstalled",
                                         likely_twin(wheel))});
    }
    return findings;
}

}  // namespace cuwhy
