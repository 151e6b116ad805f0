#include "commands/subject.hpp"

#include "analysis/packages/fit.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "nvidia/gpu_code.hpp"
#include "nvidia/versions.hpp"
#include "read/programs/programs.hpp"

namespace cuwhy {
namespace {

Result<Machine> imagine_machine(const SubjectOptions& subject) {
    OtherMachine other{{}, subject.driver};
    for (const auto& list : subject.archs) {
        for (const auto text : split(list, ',')) {
            const auto arch = nvidia::parse_arch(text);
            if (!arch)
                return failure(
                    formatted("--arch: '{}' is not an architecture such as sm_90 or 8.6; on that machine, "
                              "`nvidia-smi --query-gpu=compute_cap --format=csv` shows it",
                              text));
            other.archs.push_back(*arch);
        }
    }
    if (!subject.driver.empty() && !nvidia::is_driver_version(subject.driver) &&
        !nvidia::is_driver_version(subject.driver + ".0"))
        return failure(formatted("--driver: '{}' is not a driver version such as 535.104.05 or 535", subject.driver));
    Machine machine;
    machine.visit.passive = true;
    auto& gaps = machine.probes.skipped;

    if (other.driver.empty()) gaps.push_back({"CUDA versions", "no --driver was given"});
    if (!other.driver.empty() && !nvidia::cuda_of_branch(parse_number(other.driver.substr(0, 3)).value_or(0)))
        gaps.push_back({"CUDA versions", formatted("driver {} is not one that this cuwhy knows", other.driver)});
    const auto cuda = nvidia::cuda_of_branch(parse_number(other.driver.substr(0, 3)).value_or(0));
    for (const int arch : other.archs) {
        if (cuda && *cuda < nvidia::first_cuda_for(arch))
            return failure(formatted("driver {} is older than any sm_{} GPU, which needs one of CUDA {}", other.driver,
                                     arch, nvidia::describe_cuda_version(nvidia::first_cuda_for(arch))));
    }
    machine.programs = Programs{{}, std::move(other)};
    return machine;
}

}  // namespace

Option paths_option(SubjectOptions& subject) {
    return {"paths", "PATH", "Programs, libraries or Python environments that are to run; by default the active Python",
            &subject.paths};
}

std::vector<Option> other_machine_options(SubjectOptions& subject) {
    return {{"--arch", "sm_NN", "Judge the programs for such a GPU instead of this machine's; may be repeated",
             &subject.archs},
            {"--driver", "VERSION", "Judge the programs for this driver instead of this machine's", &subject.driver}};
}

std::vector<Option> subject_options(SubjectOptions& subject) {
    auto options = collect_options(subject.collect);
    append(options, {paths_option(subject),
                     {"--from", "SNAPSHOT", "Judge a snapshot instead of this machine (- for standard input)",
                      &subject.snapshot}});
    append(options, other_machine_options(subject));
    return options;
}

Result<Machine> examine(const SubjectOptions& subject) {
    const bool is_imagined = !subject.archs.empty() || !subject.driver.empty();
    const bool is_replay = !subject.snapshot.empty();
    if (is_replay && (!subject.collect.root.empty() || subject.collect.passive || is_imagined))
        return failure(
            "--from replays what was collected, so --root, --passive, --arch and --driver cannot go with it");
    if (is_replay && subject.paths.empty()) return load_snapshot(subject.snapshot);

    // First, so that a wrong path costs no probe.
    Machine local;
    if (const auto read = collect_programs(local, subject.paths, subject.collect.root); !read)
        return failure(read.error());
    const bool has_programs = local.programs.has_value();
    if (is_imagined && !has_programs)
        return failure(
            "--arch and --driver need a program or a Python environment to judge. None was named, and no active Python "
            "has a CUDA package");
    auto machine = is_imagined ? imagine_machine(subject)
                   : is_replay ? load_snapshot(subject.snapshot)
                               : collect_machine(subject.collect, std::exchange(local.programs, std::nullopt));
    if (!machine) return machine;
    append(machine->probes.skipped, std::move(local.probes.skipped));
    if (!has_programs) return machine;
    if (local.programs) {
        Programs& programs = machine->programs ? *machine->programs : machine->programs.emplace();
        programs.targets = std::move(local.programs->targets);
    }
    if ((is_imagined || !subject.paths.empty()) && gpu_archs(*machine).empty())
        machine->probes.skipped.push_back({"GPU code", "no GPU is known to judge it for; name one with --arch"});
    return machine;
}

}  // namespace cuwhy
