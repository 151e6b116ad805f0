#include <algorithm>

#include "base/format.hpp"
#include "diagnose/causes.hpp"
#include "diagnose/packages/fit.hpp"
#include "facts/packages.hpp"
#include "nvidia/versions.hpp"

namespace cuwhy {
namespace {

Findings numba_without_compiler(const Machine& machine) {
    return for_each_environment(
        machine, [&](const ProgramTarget& /*target*/, const PythonEnvironment& environment) -> Findings {
            if (find_package(environment, "numba-cuda") == nullptr || environment.has_nvvm || environment.toolkit ||
                environment.interpreter.empty())
                return {};
            const int major = std::clamp(nvidia::cuda_major(supported_cuda(machine).value_or(0)), 12, 13);
            return {
                {.severity = Severity::warning,
                 .owner = Owner::user,
                 .summary =
                     "Numba cannot compile kernels: it needs libnvvm, which neither its environment nor a toolkit has",
                 .evidence = {{Source::file, "numba-cuda\tin " + environment.prefix}},
                 .fix = {"install it with its CUDA libraries:",
                         pip_line(environment, formatted("install 'numba-cuda[cu{}]'", major))}}};
        });
}

Findings nvcc_of_another_major(const Machine& machine) {
    return for_each_environment(
        machine, [](const ProgramTarget& target, const PythonEnvironment& environment) -> Findings {
            const Package* torch = find_package(environment, "torch");
            const auto& toolkit = environment.toolkit;
            if (torch == nullptr || torch->cuda == 0 || !toolkit || toolkit->cuda == 0 ||
                nvidia::cuda_major(toolkit->cuda) == nvidia::cuda_major(torch->cuda))
                return {};
            // It bites only those who build extensions.
            return {{.severity = target.was_named ? Severity::warning : Severity::note,
                     .confidence = Confidence::confirmed,
                     .owner = Owner::user,
                     .summary = formatted(
                         "nvcc is of CUDA {} and PyTorch of {}, so PyTorch runs, but its extensions cannot be built",
                         nvidia::describe_cuda_version(toolkit->cuda), nvidia::describe_cuda_version(torch->cuda)),
                     .evidence = {{Source::file, formatted("{}\tCUDA {}", toolkit->nvcc,
                                                           nvidia::describe_cuda_version(toolkit->cuda))},
                                  {Source::file, formatted("torch {}\tin {}", torch->version, environment.prefix)}},
                     .fix = {formatted("before building one, point CUDA_HOME at a toolkit of CUDA {}",
                                       nvidia::cuda_major(torch->cuda))}}};
        });
}

}  // namespace

constexpr Cause causes::toolkit_missing{
    .id = "toolkit-missing",
    .title = "The CUDA toolkit is needed and not found",
    .symptoms =
        "\"nvcc: command not found\", \"CUDA_HOME environment variable is not set\", or XLA's \"Can't find "
        "libdevice\".",
    .explanation = "The driver and the frameworks' wheels run programs but do not compile them.",
    .remedy =
        "Install the toolkit of the framework's CUDA version (in a container, a `devel` image) and set `CUDA_HOME`; "
        "for XLA, `XLA_FLAGS=--xla_gpu_cuda_data_dir=DIR`.",
    .quiet_when = "Nothing needs compiling.",
    .on_programs = numba_without_compiler,
    .usual_owner = Owner::user,
};

constexpr Cause causes::toolkit_mismatch{
    .id = "toolkit-mismatch",
    .title = "The toolkit is not the version that the rest was built with",
    .symptoms = "\"The detected CUDA version mismatches the version that was used to compile PyTorch\".",
    .explanation =
        "An extension must be compiled with its framework's major CUDA version, and nvcc with its own headers.",
    .remedy = "Point `CUDA_HOME` and `PATH` at one toolkit, of the framework's version.",
    .quiet_when = "Only the minor version differs.",
    .on_programs = nvcc_of_another_major,
    .usual_owner = Owner::user,
};

}  // namespace cuwhy
