#include "report/overview.hpp"

#include "analysis/library_judgement.hpp"
#include "analysis/packages/fit.hpp"
#include "analysis/probe_runs.hpp"
#include "analysis/situation.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "facts/packages.hpp"
#include "facts/queries.hpp"
#include "nvidia/errors.hpp"
#include "nvidia/versions.hpp"
#include "report/active.hpp"

namespace cuwhy {
namespace {

std::string describe_place(const Place& place) {
    constexpr std::array containers{"",
                                    "Docker container",
                                    "Podman container",
                                    "Kubernetes pod",
                                    "Apptainer container",
                                    "Enroot container",
                                    "Shifter container",
                                    "container"};
    constexpr std::array platforms{"", "bare metal", "virtual machine", "WSL2", "gVisor"};
    std::string platform = platforms.at(static_cast<std::size_t>(place.platform));
    if (!place.hypervisor.empty()) platform += formatted(" ({})", place.hypervisor);
    Strings parts{place.in_slurm_job() ? "Slurm job " + place.slurm_job : "",
                  containers.at(static_cast<std::size_t>(place.container)),
                  place.gke ? "GKE node" : "",
                  place.tegra ? "Jetson" : "",
                  platform,
                  place.os_name};
    std::erase(parts, "");
    return parts.empty() ? "unknown" : join(parts, ", ");
}

std::string describe_driver(const Machine& machine) {
    std::string text = module_version(machine);
    if (text.empty() && machine.probes.nvml) text = machine.probes.nvml->report.driver_version;
    if (text.empty()) return machine.kernel.module && !machine.kernel.module->loaded ? "not loaded" : "unknown";
    const ModuleFlavor flavor = machine.kernel.module.or_empty().flavor;
    if (flavor != ModuleFlavor::unknown)
        text += flavor == ModuleFlavor::open ? " (open module)" : " (proprietary module)";
    const LibraryFile* library = machine.libraries.cuda.winner();
    const bool is_compat = library != nullptr && library->compat && !fits_driver(machine, *library);
    const bool is_sound = cuda_starts(machine) || (library != nullptr && fits_driver(machine, *library));
    if (const auto cuda = driver_cuda(machine); cuda && is_sound) {
        text += formatted(", CUDA up to {}{}", nvidia::describe_cuda_version(*cuda),
                          is_compat ? " through compat library " + library->version : "");
    }
    return text;
}

std::string describe_state(const NvmlGpu& gpu) {
    std::string text;
    if (gpu.memory)
        text += formatted(", {} of {} in use", human_bytes(gpu.memory->used()), human_bytes(gpu.memory->total));
    if (gpu.compute_mode == ComputeMode::exclusive) text += ", exclusive mode";
    if (gpu.mig_enabled) text += ", MIG";
    return text;
}

std::string describe_trial(const Machine& machine, int ordinal) {
    for (const auto* probe : cuda_probes(machine)) {
        const auto& trial = probe->report.trial;
        if (!trial || trial->ordinal != ordinal) continue;
        if (trial->passed) return machine.test ? "results right" : "kernel ran";
        return trial->skipped_because.empty() ? "test failed" : "not tried";
    }
    return "not tried";
}

std::vector<Row> gpu_rows(const Machine& machine) {
    std::vector<Row> rows;
    const auto devices = cuda_devices(machine);
    std::vector<const NvmlGpu*> unseen = nvml_gpus(machine);
    for (const auto& device : devices) {
        const NvmlGpu* gpu = nvml_gpu_of(machine, device);
        std::erase(unseen, gpu);
        std::string state =
            gpu != nullptr && !gpu->mig_enabled ? describe_state(*gpu) : ", " + human_bytes(device.memory);
        if (gpu != nullptr && std::cmp_not_equal(gpu->index, device.ordinal))
            state += formatted(", GPU {} in nvidia-smi", gpu->index);
        rows.push_back(
            {formatted("cuda:{}", device.ordinal), formatted("{}, sm_{}{}: {}", device.name, device.capability, state,
                                                             describe_trial(machine, device.ordinal))});
        if (machine.test) append(rows, measured_rows(machine, device.ordinal));
    }
    if (!devices.empty()) {
        if (!unseen.empty())
            rows.push_back(
                {"hidden", formatted("{} that CUDA does not show here", counted(unseen.size(), "more GPU"))});
        return rows;
    }
    for (const NvmlGpu* gpu : unseen)
        rows.push_back({formatted("GPU {}", gpu->index), gpu->name + describe_state(*gpu)});
    return rows;
}

void add_library_rows(std::vector<Row>& rows, const Libraries& libraries) {
    for (const auto* lookup :
         {&libraries.cuda, &libraries.cuda_plain, &libraries.nvml, &libraries.jit, &libraries.cufile}) {
        if (lookup->files.empty()) rows.push_back({"library", lookup->name + ": not found"});
        for (const auto& file : lookup->files) {
            const bool loses = &file != lookup->winner() && file.route != SearchRoute::off_path;
            rows.push_back({"library", library_evidence(file).one_line() + (loses ? " (not taken)" : "")});
        }
    }
    for (const auto& runtime : libraries.runtimes)
        rows.push_back({"runtime", formatted("{}: {}", runtime.path, describe(runtime.route))});
}

std::string describe_target(const ProgramTarget& target) {
    Strings parts;
    for (const auto& package : target.python ? target.python->packages : std::vector<Package>{}) {
        if (!framework_of(package.name).empty()) parts.push_back(package.name + " " + package.version);
    }
    if (target.python)
        return formatted("{}: {}", target.python->prefix, parts.empty() ? "no GPU framework" : join(parts, ", "));
    const auto runtime = std::ranges::max_element(target.files, {}, &ProgramFile::runtime);
    if (runtime != target.files.end() && runtime->runtime != 0)
        parts.push_back(formatted("CUDA {}", nvidia::cuda_major(runtime->runtime)));
    const auto with_code =
        std::ranges::count_if(target.files, [](const ProgramFile& file) { return !file.code.empty(); });
    parts.push_back(with_code == 0 ? "no GPU code of its own"
                                   : "GPU code in " + counted(static_cast<std::size_t>(with_code), "file"));
    return formatted("{}: {}", target.path, join(parts, ", "));
}

std::vector<Row> program_rows(const Machine& machine) {
    std::vector<Row> rows;
    for (const auto& target : machine.programs ? machine.programs->targets : std::vector<ProgramTarget>{})
        rows.push_back({target.python ? "python" : "program", describe_target(target)});
    return rows;
}

std::vector<Row> program_details(const Machine& machine) {
    std::vector<Row> rows;
    for (const auto& target : machine.programs ? machine.programs->targets : std::vector<ProgramTarget>{}) {
        for (const auto& package : target.python ? target.python->packages : std::vector<Package>{})
            rows.push_back({"package", package.name + " " + package.version});
        // Several frameworks can load the same file.
        Strings files;
        for (const auto& file : target.files) {
            std::string line = placement_evidence(file.taken).one_line();
            if (!holds(files, line)) files.push_back(std::move(line));
        }
        for (auto& line : files) rows.push_back({"loads", std::move(line)});
    }
    return rows;
}

std::vector<Row> imagined_rows(const Machine& machine) {
    Strings archs;
    for (const int arch : gpu_archs(machine)) archs.push_back(formatted("sm_{}", arch));
    if (supported_cuda(machine)) archs.push_back(driver_evidence(machine).one_line());
    std::vector<Row> rows = program_rows(machine);
    rows.push_back({"judged for", join(archs, ", ")});
    return rows;
}

}  // namespace

std::vector<Row> overview(const Machine& machine) {
    if (machine.is_imagined()) return imagined_rows(machine);
    std::vector<Row> rows{{"place", describe_place(machine.place)}, {"driver", describe_driver(machine)}};
    if (!machine.visit.root.empty()) rows.insert(rows.begin(), {"root", machine.visit.root});
    if (machine.visit.masked == true)
        rows.push_back({"names", "masked: user-... and host-... stand for the real ones, in fixes too"});
    append(rows, gpu_rows(machine));
    if (machine.test) append(rows, link_rows(machine));
    append(rows, program_rows(machine));
    return rows;
}

std::string describe_visit(const Visit& visit) {
    const std::string user = visit.user.empty() && visit.uid ? formatted("uid {}", *visit.uid) : visit.user;
    return formatted("{} on {}{}", visit.time, visit.host, user.empty() ? "" : ", as " + user);
}

std::vector<Row> details(const Machine& machine) {
    if (machine.is_imagined()) return program_details(machine);
    std::vector<Row> rows{{"checked", describe_visit(machine.visit)}, {"kernel", machine.place.kernel_release}};
    for (const auto& gpu : machine.kernel.pci.or_empty().gpus) {
        rows.push_back({"pci", formatted("{}: 10de:{:04x}, bound to {}", gpu.address, gpu.device_id,
                                         gpu.driver.empty() ? "nothing" : gpu.driver)});
    }
    if (machine.probes.devices) {
        for (const auto& node : machine.probes.devices->report.nodes) {
            rows.push_back({"device", node_evidence(node).one_line()});
        }
    }
    if (machine.probes.nvml) {
        for (const auto& gpu : machine.probes.nvml->report.gpus) {
            rows.push_back({"nvml", formatted("GPU {}: {}", gpu.index,
                                              gpu.error == 0 ? gpu.uuid + " at " + gpu.pci_address
                                                             : nvidia::describe_nvml_error(gpu.error))});
        }
    }
    add_library_rows(rows, machine.libraries);
    append(rows, program_details(machine));
    for (const auto& [name, value] : machine.variables.values) {
        // CUDA images list every brand of every branch after the version.
        rows.push_back({"variable", name == "NVIDIA_REQUIRE_CUDA"
                                        ? name + "=" + value.substr(0, value.find(' ')) + " ..."
                                        : variable_evidence(machine, name).text});
    }
    for (const auto& probe : probe_runs(machine)) {
        rows.push_back(
            {"probe", formatted("{}: {}, {:.2f} s{}", probe.subject, describe_ending(*probe.run), probe.run->seconds,
                                std::string_view(probe.run->gave_up_root ? ", as nobody" : ""))});
    }
    return rows;
}

std::string headline(const Machine& machine, const Diagnosis& diagnosis) {
    if (diagnosis.verdict == Verdict::error) return "";
    if (machine.test) return test_headline(machine, diagnosis);
    const auto passed = std::ranges::count_if(
        cuda_probes(machine), [](const auto* probe) { return probe->report.trial && probe->report.trial->passed; });
    if (diagnosis.verdict == Verdict::unknown && cuda_works(machine))
        return "CUDA works, but it is not known whether the GPUs are healthy: see what went unchecked.";
    if (diagnosis.verdict == Verdict::unknown && passed > 0) {
        return formatted("A test kernel ran on {} of {} GPUs; for the rest, see what went unchecked.", passed,
                         cuda_devices(machine).size());
    }
    if (diagnosis.verdict == Verdict::unknown)
        return "No error found, but it is not known whether CUDA works: see what went unchecked.";
    if (!diagnosis.ignored.empty())
        return formatted("No error found, ignoring {}.", join(names_of(diagnosis.ignored), ", "));
    if (machine.is_imagined()) return "No error found for that machine. Nothing was run.";
    if (!cuda_works(machine)) return "No error found. No kernel was run.";
    const std::size_t count = cuda_devices(machine).size();
    const bool has_named =
        machine.programs && std::ranges::any_of(machine.programs->targets, &ProgramTarget::was_named);
    return formatted("CUDA works: a test kernel ran on {}{}.", count == 1 ? "the GPU" : formatted("all {} GPUs", count),
                     std::string_view(has_named ? ", and the files named should run on it" : ""));
}

}  // namespace cuwhy
