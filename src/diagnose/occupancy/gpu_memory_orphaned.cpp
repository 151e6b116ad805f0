#include <algorithm>

#include "base/format.hpp"
#include "diagnose/causes.hpp"
#include "diagnose/occupancy/holder_words.hpp"

namespace cuwhy {
namespace {

Finding held(const Machine& machine, const Occupancy& occupancy) {
    constexpr std::size_t most_shown = 6;
    const auto orphans = occupancy.in_state(HolderState::orphan);
    Finding finding = remainder_finding(machine, occupancy);
    finding.confidence = Confidence::confirmed;
    finding.summary = formatted("{} is kept by {} that a dead program forked", describe_remainder(occupancy),
                                counted(orphans.size(), "process"));
    for (std::size_t at = 0; at < std::min(orphans.size(), most_shown); ++at)
        finding.evidence.push_back(holder_evidence(*orphans[at]));
    const bool all_own =
        std::ranges::all_of(orphans, [&](const Holder* orphan) { return orphan->process->uid == machine.visit.uid; });
    finding.owner = all_own ? Owner::user : Owner::admin;
    finding.fix = {"see what would be ended, then add --yes:",
                   formatted("  {}cuwhy reap --gpu {}",
                             std::string_view(all_own || machine.visit.as_root ? "" : "sudo "), occupancy.gpu->uuid)};
    if (!all_own) finding.workaround = ways_round(machine, occupancy, finding.summary);
    return finding;
}

Finding unseen(const Machine& machine, const Occupancy& occupancy) {
    Finding finding = remainder_finding(machine, occupancy);
    finding.summary =
        describe_remainder(occupancy) + " outlives the program that took it, and its holder cannot be seen from here";
    finding.evidence.push_back({Source::file, occupancy.unseen_because});
    finding.fix = {"find the holder:", "  sudo cuwhy who"};
    finding.workaround =
        ways_round(machine, occupancy, describe_remainder(occupancy) + " is in use with no process listed");
    return finding;
}

Findings rule(const Machine& machine) {
    Findings findings;
    for (const auto& occupancy : occupancies(machine)) {
        if (occupancy.remainder == Remainder::held) findings.push_back(held(machine, occupancy));
        // On the host, NVML lists every living owner whoever asks. From another PID namespace it lists none.
        if (occupancy.remainder != Remainder::unseen || machine.place.host_pid_namespace != true) continue;
        const bool blocks = occupancy.gpu->compute_mode == ComputeMode::exclusive && occupancy.gpu->processes &&
                            occupancy.gpu->processes->empty();
        if (!occupancy.dead_creators.empty() || blocks) findings.push_back(unseen(machine, occupancy));
    }
    return findings;
}

}  // namespace

constexpr Cause causes::gpu_memory_orphaned{
    .id = "gpu-memory-orphaned",
    .title = "GPU memory outlives the program that took it",
    .symptoms =
        "`nvidia-smi` shows memory in use and \"No running processes found\". The next program gets error 46 or runs "
        "out of memory.",
    .explanation =
        "The driver frees a context when the last process that shares its open files ends. A forked child, such as a "
        "DataLoader worker, keeps it alive after its creator has died, and the driver goes on listing the dead pid.",
    .remedy = "`cuwhy who` names the holders, and `cuwhy reap --yes` ends them.",
    .quiet_when =
        "The children's parent lives, the memory is still being released, or its owner may live in another PID "
        "namespace.",
    .explains = "gpu-exclusive-busy cuda-error-unexplained",
    .on_machine = rule,
};

}  // namespace cuwhy
