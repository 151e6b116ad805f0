#include "base/format.hpp"
#include "base/ranges.hpp"
#include "diagnose/causes.hpp"
#include "diagnose/probe_runs.hpp"
#include "facts/queries.hpp"

namespace cuwhy {
namespace {

Findings rule(const Machine& machine) {
    const auto& probe = machine.probes.cufile;
    // Over a broken driver, libcufile's end says nothing about libcufile.
    if (!probe || !cuda_starts(machine)) return {};
    const bool hung =
        probe->run.ending == Ending::hung && inconclusive_because(machine, probe_runs(machine).back()).empty();
    if (!probe->run.crashed() && !hung) return {};

    Finding finding{
        .severity = Severity::warning,
        .confidence = Confidence::confirmed,
        .owner = Owner::vendor,
        .summary = formatted("{}libcufile (GPUDirect Storage) {} any process that opens it: cuCIM on import, KvikIO "
                             "and cuDF on reading files",
                             std::string_view(cuda_works(machine) ? "CUDA itself works, but " : ""),
                             std::string_view(hung ? "hangs" : "kills")),
        .evidence = {{Source::probe,
                      formatted("{} {}", probe->report.library.path.empty() ? "libcufile" : probe->report.library.path,
                                describe_ending(probe->run))}},
        .fix = {"no fixed libcufile is known: try a newer one, and send NVIDIA the output of cuwhy --format markdown"},
        .workaround = {
            "keep KvikIO and cuDF away from it:", "  export KVIKIO_COMPAT_MODE=ON LIBCUDF_CUFILE_POLICY=OFF",
            "cuCIM has no such switch, but runs without the library: remove libcufile from its environment"}};
    append(finding.evidence, last_output(probe->run));
    return {finding};
}

}  // namespace

constexpr Cause causes::gds_abort{
    .id = "gds-abort",
    .title = "libcufile aborts while it inspects the platform",
    .symptoms =
        "`Assertion failure, file index :cufio-udev`, then an abort, on `import cucim` or when cuDF reads a file. "
        "`gdscheck` dies too; `nvidia-smi` is fine.",
    .explanation =
        "GPUDirect Storage examines the machine's devices in `cuFileDriverOpen`, and aborts on some virtual machines, "
        "notably Hyper-V and WSL2. Its compatibility mode does not prevent that.",
    .remedy =
        "Keep packages from opening it: `KVIKIO_COMPAT_MODE=ON` for KvikIO and cuDF; for cuCIM, remove libcufile from "
        "the environment.",
    .quiet_when = "`cuFileDriverOpen` returns, even with an error or in compatibility mode.",
    .on_machine = rule,
    .usual_owner = Owner::user,
};

}  // namespace cuwhy
