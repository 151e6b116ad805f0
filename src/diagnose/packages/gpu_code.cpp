#include "nvidia/gpu_code.hpp"

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "diagnose/causes.hpp"
#include "diagnose/packages/code_fit.hpp"
#include "diagnose/packages/fit.hpp"
#include "facts/packages.hpp"
#include "nvidia/versions.hpp"

namespace cuwhy {
namespace {

Finding finding_for(const Machine& machine, const CodeVerdict& verdict, std::string summary) {
    return {.confidence = Confidence::confirmed,
            .owner = Owner::user,
            .summary = std::move(summary),
            .evidence = code_evidence(verdict),
            .fix = rebuild_steps(machine, verdict)};
}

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
             .fix = install_fitting_build(machine, environment, package)});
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
        Finding& finding = findings.emplace_back(finding_for(
            machine, verdict,
            verdict.units == 0 ? formatted("{} has no code for sm_{}", verdict.subject(), verdict.arch)
                               : formatted("{} has code for sm_{} in only {} of {} source files", verdict.subject(),
                                           verdict.arch, verdict.units, verdict.of_units)));
        if (verdict.units != 0) finding.confidence = Confidence::likely;
        if (verdict.fit == CodeFit::partly) finding.severity = Severity::warning;
        if (machine.variables.get("CUDA_DISABLE_PTX_JIT") == "1")
            finding.evidence.push_back({Source::environment, "CUDA_DISABLE_PTX_JIT=1\tso PTX is of no use"});
    }
    append(findings, for_each_environment(machine, [&](const auto& target, const auto& environment) {
               return dropped_by_cuda(machine, target, environment);
           }));
    return findings;
}

Findings only_newer_ptx(const Machine& machine) {
    Findings findings;
    for (const auto& verdict : judge_code(machine)) {
        if (verdict.fit != CodeFit::ptx_too_new) continue;
        const int cuda = nvidia::first_cuda_with_ptx(verdict.ptx_version);
        Finding& finding = findings.emplace_back(
            finding_for(machine, verdict,
                        formatted("{} has only PTX for sm_{}, from CUDA {}, which this driver cannot compile",
                                  verdict.subject(), verdict.arch, nvidia::describe_cuda_version(cuda))));
        finding.evidence.push_back(driver_evidence(machine));
        finding.fix.push_back(
            formatted("or have the driver updated to one of CUDA {}", nvidia::describe_cuda_version(cuda)));
    }
    return findings;
}

Findings jit_needed(const Machine& machine) {
    constexpr std::uint64_t slow_to_compile = 8 * mebibyte;
    Findings findings;
    for (const auto& verdict : judge_code(machine)) {
        if (verdict.fit != CodeFit::after_jit) continue;
        const bool is_slow = verdict.ptx_bytes >= slow_to_compile;
        Finding& finding = findings.emplace_back(finding_for(
            machine, verdict,
            formatted("{} runs on sm_{} only after a JIT compilation of its PTX{}", verdict.subject(), verdict.arch,
                      is_slow ? formatted(", which is slow: there is {} of it", human_bytes(verdict.ptx_bytes))
                              : ", which slows its first run")));
        finding.severity = is_slow ? Severity::warning : Severity::note;
    }
    return findings;
}

}  // namespace

constexpr Cause causes::arch_unsupported{
    .id = "arch-unsupported",
    .title = "The program has no code for this GPU",
    .symptoms = "Error 209, \"no kernel image is available for execution on the device\".",
    .explanation =
        "Machine code runs only on its own GPU generation, and the program has no PTX to compile instead. New GPUs "
        "need new builds, and new builds drop old GPUs.",
    .remedy =
        "Install a build that lists the GPU's architecture, or rebuild with it (`TORCH_CUDA_ARCH_LIST`, "
        "`CMAKE_CUDA_ARCHITECTURES`, `-arch=native`).",
    .quiet_when = "The program has PTX that the driver can compile.",
    .on_programs = no_code,
    .usual_owner = Owner::user,
};

constexpr Cause causes::ptx_too_new{
    .id = "ptx-too-new",
    .title = "The program's PTX is newer than the driver",
    .symptoms = "Error 222, \"the provided PTX was compiled with an unsupported toolchain\".",
    .explanation =
        "A driver runs programs of a newer minor CUDA version only if they bring machine code: it cannot compile their "
        "PTX.",
    .remedy =
        "Update the driver, use a toolkit no newer than the CUDA version that `nvidia-smi` shows, or build machine "
        "code for this GPU.",
    .quiet_when = "The program has machine code for this GPU.",
    .on_programs = only_newer_ptx,
    .usual_owner = Owner::user,
};

constexpr Cause causes::jit_required{
    .id = "jit-required",
    .title = "The program runs on this GPU only after the driver has compiled it",
    .symptoms = "A first run, or each run in a fresh container, that seems to hang for minutes.",
    .explanation =
        "It has PTX but no machine code for this GPU. The driver keeps what it compiles in `~/.nv/ComputeCache`, up to "
        "`CUDA_CACHE_MAXSIZE`.",
    .remedy = "Use a build that lists the GPU's architecture, or keep `CUDA_CACHE_PATH` on storage that lasts.",
    .quiet_when = "It has machine code for this GPU. A little PTX is only a note.",
    .on_programs = jit_needed,
    .usual_owner = Owner::user,
};

}  // namespace cuwhy
