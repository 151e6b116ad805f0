#include "diagnose/catalogue.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/format.hpp"
#include "diagnose/causes.hpp"

namespace cuwhy {
namespace {

using enum Family;

constexpr auto entries = std::to_array<CatalogueEntry>({
    {hardware, &causes::gpu_fallen_off_bus},
    {hardware, &causes::row_remap_failure},
    {hardware, &causes::ecc_uncorrectable},
    {hardware, &causes::gsp_timeout},
    {hardware, &causes::nvlink_error},
    {hardware, &causes::gpu_reset_required},
    {hardware, &causes::inforom_corrupt},
    {hardware, &causes::gpu_throttled},
    {hardware, &causes::pcie_degraded},
    {job, &causes::slurm_gpu_not_allocated},
    {driver, &causes::no_gpu},
    {driver, &causes::kernel_module_wrong_flavor},
    {driver, &causes::driver_not_loaded},
    {job, &causes::container_no_gpu},
    {job, &causes::container_capability_missing},
    {job, &causes::container_device_access_lost},
    {driver, &causes::device_permission_denied},
    {driver, &causes::driver_stub_loaded},
    {driver, &causes::driver_library_shadowed},
    {driver, &causes::compat_unsupported},
    {driver, &causes::driver_version_mismatch},
    {driver, &causes::driver_library_missing},
    {driver, &causes::driver_duplicate_copies},
    {driver, &causes::uvm_unavailable},
    {driver, &causes::fabric_manager_not_ready},
    {driver, &causes::mig_no_instance},
    {job, &causes::visible_devices_empty},
    {job, &causes::visible_devices_invalid},
    {driver, &causes::mps_unavailable},
    {driver, &causes::driver_unresponsive},
    {driver, &causes::driver_too_old},
    {job, &causes::host_oom_killed},
    {driver, &causes::gds_abort},
    {hardware, &causes::gpu_wrong_results},
    {occupancy, &causes::gpu_memory_leaked},
    {occupancy, &causes::gpu_memory_orphaned},
    {occupancy, &causes::gpu_exclusive_busy},
    {occupancy, &causes::gpu_trespass},
    {occupancy, &causes::oom_other_process},
    {occupancy, &causes::oom_fragmentation},
    {occupancy, &causes::oom_own_process},
    {packages, &causes::library_version_conflict},
    {packages, &causes::library_missing},
    {packages, &causes::cpu_only_build},
    {packages, &causes::extension_abi_mismatch},
    {packages, &causes::arch_unsupported},
    {packages, &causes::ptx_too_new},
    {packages, &causes::jit_required},
    {packages, &causes::toolkit_missing},
    {packages, &causes::toolkit_mismatch},
    {packages, &causes::toolkit_too_old},
    {packages, &causes::host_compiler_unsupported},
    {job, &causes::device_ordinal_invalid},
    {job, &causes::k8s_gpu_unschedulable},
    {job, &causes::container_toolkit_missing},
    {job, &causes::shm_too_small},
    {job, &causes::memlock_limit},
    {program, &causes::buffer_overrun},
    {program, &causes::device_assert},
    {program, &causes::launch_timeout},
    {program, &causes::illegal_memory_access},
    {program, &causes::launch_config_invalid},
    {program, &causes::stale_handle},
    {program, &causes::fork_after_init},
    {program, &causes::stream_capture_violation},
    {several_gpus, &causes::nccl_duplicate_gpu},
    {several_gpus, &causes::rank_failed_first},
    {several_gpus, &causes::nccl_network_unreachable},
    {several_gpus, &causes::infiniband_unavailable},
    {several_gpus, &causes::rank_stalled},
    {several_gpus, &causes::nccl_slow_rank},
    {several_gpus, &causes::p2p_blocked},
    {program, &causes::crash_in_cuda_call},
    {hardware, &causes::xid_logged},
    {otherwise, &causes::cuda_error_unexplained},
    {otherwise, &causes::harmless_message},

});

std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t at = 1; at < row.size(); ++at) {
            const std::size_t replaced = diagonal + (letter == b[at - 1] ? 0 : 1);
            diagonal = row[at];
            row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
        }
    }
    return row.back();
}

}  // namespace

std::string_view name_of(Family family) {
    constexpr std::array names{"Driver",  "Container and job", "Packages", "Occupancy",
                               "Program", "Several GPUs",      "Hardware", "Otherwise"};
    return names.at(static_cast<std::size_t>(family));
}

std::span<const CatalogueEntry> catalogue() {
    return entries;
}

Result<const Cause*> find_cause(std::string_view id) {
    const auto* exact = std::ranges::find(entries, id, [](const CatalogueEntry& entry) { return entry.cause->id; });
    if (exact != entries.end()) return exact->cause;
    const auto distance = [&](const CatalogueEntry& entry) { return edit_distance(id, entry.cause->id); };
    const auto& nearest = *std::ranges::min_element(entries, {}, distance);
    const std::string hint =
        distance(nearest) <= 3 ? formatted("did you mean {}?", nearest.cause->id) : "`cuwhy causes` lists them";
    return failure(formatted("no cause is called '{}'; {}", id, hint));
}

}  // namespace cuwhy
