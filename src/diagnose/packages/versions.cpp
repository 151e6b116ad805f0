// The programs' part of two causes that are the driver's otherwise.
#include "nvidia/versions.hpp"

#include <map>

#include "base/files.hpp"
#include "base/format.hpp"
#include "diagnose/packages/fit.hpp"
#include "facts/packages.hpp"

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

}  // namespace

Findings runtimes_too_new(const Machine& machine) {
    const auto supported = supported_cuda(machine);
    Findings findings;
    for (const auto& target : machine.programs->targets) {
        std::optional<Finding> finding;
        for (const auto& [name, need] : needs_of(target)) {
            if (!supported || need.cuda == 0 || nvidia::driver_can_run(*supported, need.cuda)) continue;
            const Package* package = target.python ? find_package(*target.python, name) : nullptr;
            const int major = nvidia::cuda_major(need.cuda);
            const std::string version = major >= 11 ? std::to_string(major) : nvidia::describe_cuda_version(need.cuda);
            // PyTorch leads, since the others often follow from it.
            if (!finding || name == "torch") {
                const auto branch = nvidia::oldest_branch_for(need.cuda);
                finding =
                    Finding{.confidence = Confidence::confirmed,
                            .owner = Owner::user,
                            .summary = formatted("{} is built for CUDA {}, and the driver supports CUDA only up to {}",
                                                 name_of(target, name, need.file), version,
                                                 nvidia::describe_cuda_version(*supported)),
                            .evidence = finding ? finding->evidence : std::vector{driver_evidence(machine)},
                            .fix = package != nullptr ? install_fitting_build(machine, *target.python, *package)
                                                      : Strings{formatted("build it with a toolkit of CUDA {} or older",
                                                                          nvidia::describe_cuda_version(*supported))}};
                finding->fix.push_back(
                    formatted("or have the driver updated{}; on data-centre GPUs the cuda-compat package also does",
                              branch ? formatted(" to branch {}", *branch) : ""));
            }
            finding->evidence.push_back(need.evidence);
        }
        if (finding) findings.push_back(std::move(*finding));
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
