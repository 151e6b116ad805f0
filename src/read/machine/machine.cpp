#include "read/machine/machine.hpp"

#include <algorithm>
#include <cerrno>

#include "facts/queries.hpp"
#include "read/machine/gres.hpp"
#include "read/machine/health/health.hpp"
#include "read/machine/holders.hpp"
#include "read/machine/kernel.hpp"
#include "read/machine/kernel_log.hpp"
#include "read/machine/libraries.hpp"
#include "read/machine/place.hpp"
#include "read/machine/surroundings.hpp"
#include "read/probes/schedule.hpp"

namespace cuwhy {
namespace {

Result<FileTree> open_tree(const std::string& root) {
    if (root.empty()) return FileTree();
    const auto folder = FileTree().resolve(root);
    if (!folder) return failure("--root " + folder.error().message);
    if (const auto listing = list_folder(*folder); !listing) return failure("--root " + listing.error().message);
    return FileTree(*folder);
}

bool belongs_to_running_kernel(const FileTree& tree) {
    constexpr std::string_view boot_id = "/proc/sys/kernel/random/boot_id";
    return tree.is_own_root() || (tree.exists(boot_id) && tree.text(boot_id) == FileTree().text(boot_id));
}

/// As under chroot, search paths apply inside the tree; what describes our own job or container does not.
Variables variables_for(const FileTree& tree, Variables variables) {
    if (!tree.is_own_root()) {
        std::erase_if(variables.values, [](const auto& entry) { return entry.first != "LD_LIBRARY_PATH"; });
    }
    return variables;
}

bool probes_met_trouble(const Machine& machine) {
    const auto& probes = machine.probes;
    const auto broke_off = [](const auto& probe) { return probe && probe->run.ending != Ending::finished; };
    return broke_off(probes.nvml) || broke_off(probes.health) || (probes.cuda && !cuda_works(machine));
}

/// What the driver said as it started is of use only where a GPU did not come up.
bool wants_kernel_log(const Machine& machine) {
    const auto& gpus = machine.kernel.pci.or_empty().gpus;
    const auto is_unbound = [](const PciDevice& gpu) { return gpu.driver != "nvidia" && gpu.driver != "vfio-pci"; };
    const auto failed_to_start = [](const DeviceNode* node) { return node->open_error == EIO; };
    return std::ranges::any_of(gpus, is_unbound) || std::ranges::any_of(gpu_nodes(machine), failed_to_start);
}

}  // namespace

Result<Machine> collect_machine(const CollectOptions& options, std::optional<Programs> programs) {
    const Deadline deadline = after_seconds(options.timeout_seconds);
    const Deadline half_time = after_seconds(options.timeout_seconds / 2);
    const auto tree = open_tree(options.root);
    if (!tree) return failure(tree.error());
    const bool live = belongs_to_running_kernel(*tree);
    const Variables own = own_variables();
    const Variables variables = variables_for(*tree, own);
    const elf::LoaderSearch search(*tree, variables);

    Machine machine;
    machine.programs = std::move(programs);
    machine.visit = collect_visit(*tree, own);
    machine.visit.passive = options.passive || !live;
    machine.variables = allowed_variables(variables);
    machine.libraries = collect_libraries(*tree, search, variables);
    if (!live)
        machine.probes.skipped.push_back(
            {"the driver's behaviour", tree->root() + " is not a running system, so nothing in it was loaded"});

    ProbeSchedule schedule(machine, *tree, search, live);
    schedule.start_passive();
    machine.place = collect_place(*tree, variables);
    machine.kernel = collect_kernel(*tree, machine.place);
    machine.services = collect_services(*tree, variables);
    machine.slurm_numbering = collect_slurm_numbering(*tree, variables, machine.visit.host);
    machine.health = collect_health(*tree, machine, search);

    // With CUDA still to come, half of the time, so that a hang before it leaves time to ask it.
    const Deadline passive_deadline = machine.visit.passive ? deadline : half_time;
    schedule.finish(passive_deadline);
    if (!options.no_holders) collect_holders(schedule, machine, passive_deadline, options.all_holders);
    if (!machine.visit.passive) {
        schedule.run_cuda(deadline);
        schedule.finish(deadline);
    }

    settle_compat(machine.libraries, module_version(machine));
    if (live) machine.limits = collect_limits(*tree);
    if (wants_kernel_log(machine)) machine.kernel.log = collect_kernel_log(*tree);
    // A probe may have been the first to meet a fault.
    if (machine.health && machine.health->log && probes_met_trouble(machine))
        machine.health->log = collect_fault_log(*tree, uptime_of(*tree));
    return machine;
}

}  // namespace cuwhy
