#include <map>

#include "analysis/packages/code_fit.hpp"
#include "analysis/packages/fit.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "causes/cause.hpp"
#include "facts/packages.hpp"
#include "nvidia/gpu_code.hpp"
#include "nvidia/versions.hpp"

namespace cuwhy::causes::arch_unsupported {
namespace {

/// A framework that compiles as it runs has no code to read, but its CUDA version may have dropped the GPU.
Findings dropped_by_cuda(const Machine& machine, const ProgramTarget& target, const PythonEnvironment& environment) {
    const auto archs = gpu_archs(machine);
    const auto last = archs.empty() ? std::nullopt : nvidia::last_cuda_major_for(archs.front());
    Findings findings;
    for (const auto& package : environment.packages) {
        const bool has_code = std::ranges::any_of(
            target.files, [&](const ProgramFile& file) { return file.package == package.name && !file.code.empty(); });
        const bool compiles = framework_of(package.name) == "CuPy" || package.name.ends_with("-plugin");
        if (!last || has_code || !compiles || nvidia::cuda_major(package.cuda) <= *last) continue;
        findings.push_back(
            {.owner = Owner::user,
             .summary = formatted("{} {} is built for CUDA {}, which no longer supports sm_{}", package.name,
                                  package.version, nvidia::cuda_major(package.cuda), archs.front()),
             .evidence = {{Source::file, "it is installed in " + environment.prefix}},
             .repairs = {repair_of(environment, package, Repair::Kind::refit)}});
    }
    return findings;
}

/// One note for each package and GPU.
Findings features_lost(const Machine& machine) {
    std::map<std::pair<std::string, int>, std::vector<CodeVerdict>> by_package;
    for (const auto& verdict : judge_optional_code(machine))
        by_package[{verdict.subject(), verdict.arch}].push_back(verdict);
    Findings findings;
    for (const auto& [subject, verdicts] : by_package) {
        Finding& finding = findings.emplace_back(Finding{
            .severity = Severity::note,
            .owner = Owner::user,
            .fix = {"nothing, unless you use those parts; they need a GPU and a driver that they have code for"}});
        Strings modules;
        for (const auto& verdict : verdicts) {
            modules.push_back(module_name(verdict.file->taken.path));
            if (verdict.fit == CodeFit::ptx_too_new)
                modules.back() +=
                    formatted(" (until the driver is of CUDA {})",
                              nvidia::describe_cuda_version(nvidia::first_cuda_with_ptx(verdict.ptx_version)));
            append(finding.evidence, code_evidence(verdict));
        }
        finding.summary = formatted("on sm_{}, {} cannot use these optional parts: {}", subject.second, subject.first,
                                    join(modules, ", "));
    }
    return findings;
}

/// PyTorch, too, only warns of this.
Findings built_for_cards(const Machine& machine, const std::vector<CodeVerdict>& verdicts) {
    Findings findings;
    for (const auto& verdict : verdicts) {
        const auto& python = verdict.target->python;
        const Package* package = python ? find_package(*python, verdict.file->package) : nullptr;
        const int cuda = package != nullptr && package->cuda != 0 ? package->cuda : supported_cuda(machine).value_or(0);
        const auto is_own = [&](const auto& target) { return target.arch == verdict.arch; };
        const auto has_own = [&](const auto& group) { return std::ranges::any_of(group.targets, is_own); };
        if (verdict.fit != CodeFit::native || !nvidia::needs_own_code(verdict.arch, cuda) ||
            std::ranges::any_of(verdict.file->code, has_own))
            continue;
        findings.push_back(
            {.severity = Severity::warning,
             .confidence = Confidence::possible,
             .owner = Owner::user,
             .summary = formatted("{} has code for GPU cards but none for a Jetson's sm_{}, so it may not run there",
                                  verdict.subject(), verdict.arch),
             .evidence = code_evidence(verdict),
             .fix = {formatted("if it fails with \"no kernel image is available\", install a build for your JetPack, "
                               "or build it for sm_{}",
                               verdict.arch)}});
    }
    return findings;
}

Findings no_code(const Machine& machine) {
    Findings findings;
    const auto verdicts = judge_code(machine);
    for (const auto& verdict : verdicts) {
        if (verdict.fit != CodeFit::none && verdict.fit != CodeFit::partly) continue;
        // A PyTorch that suits the GPU brings extensions that do.
        const auto is_torchs = [&](const CodeVerdict& other) {
            return other.target == verdict.target && other.file->package == "torch" && other.arch == verdict.arch &&
                   other.fit == CodeFit::none;
        };
        if (verdict.file->package != "torch" && std::ranges::any_of(verdicts, is_torchs)) continue;
        Finding& finding = findings.emplace_back(code_finding(
            verdict, verdict.units == 0 ? formatted("{} has no code for sm_{}", verdict.subject(), verdict.arch)
                                        : formatted("{} has code for sm_{} in only {} of {} source files",
                                                    verdict.subject(), verdict.arch, verdict.units, verdict.of_units)));
        if (verdict.units != 0) finding.confidence = Confidence::likely;
        if (verdict.fit == CodeFit::partly) finding.severity = Severity::warning;
        // A package leaves out the kernels that an older GPU could not run, and chooses among the rest.
        if (verdict.fit == CodeFit::partly && !verdict.file->package.empty()) {
            finding.severity = Severity::note;
            finding.repairs.clear();
            finding.fix = {
                "nothing, unless an operation fails with \"no kernel image is available\"; that one needs another GPU"};
        }
        if (machine.variables.get("CUDA_DISABLE_PTX_JIT") == "1")
            finding.evidence.push_back({Source::environment, "CUDA_DISABLE_PTX_JIT=1\tso PTX is of no use"});
    }
    append(findings, for_each_environment(machine, [&](const auto& target, const auto& environment) {
               return dropped_by_cuda(machine, target, environment);
           }));
    append(findings, features_lost(machine));
    append(findings, built_for_cards(machine, verdicts));
    return findings;
}

}  // namespace

constexpr Cause cause{
    .title = "The program has no code for this GPU",
    .symptoms = "Error 209, \"no kernel image is available for execution on the device\".",
    .explanation =
        "Machine code runs only on its own GPU generation, and the program has no PTX to compile instead. New GPUs "
        "need new builds, and new builds drop old GPUs.",
    .remedy =
        "Install a build that lists the GPU's architecture, or rebuild with it (`TORCH_CUDA_ARCH_LIST`, "
        "`CMAKE_CUDA_ARCHITECTURES`, `-arch=native`).",
    .quiet_when =
        "The program has PTX that the driver can compile. A package's optional extension for other GPUs is a note.",
    .on_programs = no_code,
    .usual_owner = Owner::user,
};

}  // namespace cuwhy::causes::arch_unsupported
