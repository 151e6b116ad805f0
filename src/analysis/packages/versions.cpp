// The programs' part of two causes that are the driver's otherwise.
#include "nvidia/versions.hpp"

#include <map>

#include "analysis/packages/fit.hpp"
#include "analysis/packages/package_conflicts.hpp"
#include "base/format.hpp"
#include "base/paths.hpp"
#include "base/ranges.hpp"
#include "facts/packages.hpp"
#include "facts/requirements.hpp"

namespace cuwhy {
namespace {

struct Need {
    int cuda = 0;
    Evidence evidence{};
    std::string file{};
};

/// By package; the empty name is a program's own.
std::map<std::string, Need> needs_of(const ProgramTarget& target) {
    std::map<std::string, Need> needs;
    for (const auto& file : target.files) {
        if (file.runtime <= needs[file.package].cuda) continue;
        const bool is_linked_in = !file_name(file.taken.path).starts_with("libcudart");
        needs[file.package] = {file.runtime,
                               placement_evidence(file.taken, is_linked_in ? "has the runtime linked in" : ""),
                               file.chain.front()};
    }
    for (const auto& package : target.python ? target.python->packages : std::vector<Package>{}) {
        const bool is_framework = !framework_of(package.name).empty() || package.name.ends_with("-plugin");
        if (!is_framework || package.cuda == 0) continue;
        needs[package.name] = {
            package.cuda,
            {Source::file, formatted("{} {}\tin {}", package.name, package.version, target.python->prefix)}};
    }
    return needs;
}

Finding too_new(const Machine& machine, const ProgramTarget& target, const std::string& name, const Need& need) {
    const std::string supported = nvidia::describe_cuda_version(supported_cuda(machine).value_or(0));
    const Package* package = target.python ? find_package(*target.python, name) : nullptr;
    const int major = nvidia::cuda_major(need.cuda);
    const auto branch = nvidia::oldest_branch_for(need.cuda);
    Finding finding{
        .confidence = Confidence::confirmed,
        .owner = Owner::user,
        .summary = formatted("{} is built for CUDA {}, and the driver supports CUDA only up to {}",
                             name_of(target, name, need.file),
                             major >= 11 ? std::to_string(major) : nvidia::describe_cuda_version(need.cuda), supported),
        .evidence = {driver_evidence(machine)},
        .fix =
            package != nullptr ? Steps{} : Steps{formatted("build it with a toolkit of CUDA {} or older", supported)}};
    finding.fix.push_back(
        formatted("or have the driver updated{}; on data-centre GPUs the cuda-compat package also does",
                  branch ? formatted(" to branch {}", *branch) : ""));
    return finding;
}

void add_newer_nvrtc(const Machine& machine, const PythonEnvironment& environment, int supported, Findings& findings) {
    const Package* user = find_first(environment.packages, takes_newest_wheels);
    const auto wheels = toolkit_wheels_after(environment, nvidia::cuda_major(supported));
    if (user == nullptr || wheels.empty()) return;
    const Package& nvrtc = *find_package(environment, "nvidia-cuda-nvrtc");
    Finding& finding = findings.emplace_back(Finding{
        // PyTorch, if it is imported first, has loaded its own by then.
        .severity = find_package(environment, "torch") != nullptr ? Severity::warning : Severity::error,
        .owner = Owner::user,
        .summary =
            formatted("{} {} compiles its kernels with the newest NVRTC wheel, {}, and the driver supports "
                      "CUDA only up to {}",
                      user->name, user->version, series_of(nvrtc.version), nvidia::describe_cuda_version(supported)),
        .evidence = {driver_evidence(machine),
                     {Source::file, formatted("{} {}\tin {}", nvrtc.name, nvrtc.version, environment.prefix)}}});
    for (const Package* wheel : wheels) finding.repairs.push_back(repair_of(environment, *wheel, Repair::Kind::remove));
}

}  // namespace

Findings runtimes_too_new(const Machine& machine) {
    const auto supported = supported_cuda(machine);
    if (!supported) return {};
    Findings findings;
    for (const auto& target : machine.programs->targets) {
        auto needs = needs_of(target);
        std::erase_if(needs, [&](const auto& entry) { return nvidia::driver_can_run(*supported, entry.second.cuda); });
        if (needs.empty() && target.python) add_newer_nvrtc(machine, *target.python, *supported, findings);
        if (needs.empty()) continue;
        // PyTorch leads, since the others often follow from it.
        const auto& [name, need] = needs.contains("torch") ? *needs.find("torch") : *needs.begin();
        Finding& finding = findings.emplace_back(too_new(machine, target, name, need));
        for (const auto& [other, its] : needs) {
            finding.evidence.push_back(its.evidence);
            const Package* package = target.python ? find_package(*target.python, other) : nullptr;
            // One that has a build for each CUDA follows PyTorch by itself.
            const bool follows = package != nullptr && other == "bitsandbytes";
            if (package != nullptr && !follows)
                finding.repairs.push_back(repair_of(*target.python, *package, Repair::Kind::refit));
        }
    }
    return findings;
}

Findings stubs_on_own_paths(const Machine& machine) {
    Findings findings;
    for (const auto& target : machine.programs->targets) {
        for (const auto& problem : target.problems) {
            if (problem.fault != LinkFault::stub || !problem.taken) continue;
            findings.push_back(
                {.confidence = Confidence::confirmed,
                 .owner = Owner::user,
                 .summary = formatted(
                     "{} has the toolkit's stubs on its own search path, and loads one in place of the driver",
                     file_name(problem.needed_by)),
                 .evidence = {chain_evidence(problem.chain, problem.name), placement_evidence(*problem.taken)},
                 .fix = {formatted("link it again with {} as -L only, and not as -rpath",
                                   parent_folder(problem.taken->path))}});
        }
    }
    return findings;
}

}  // namespace cuwhy
