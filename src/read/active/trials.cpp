#include "read/active/trials.hpp"

#include <algorithm>

#include "facts/active_queries.hpp"
#include "nvidia/cuda_abi.hpp"

namespace cuwhy {
namespace {

/// Why such a failure is no fault; empty if it may be one.
std::string lack_of_room(const std::optional<FailedCall>& failure, const TestedGpu& gpu) {
    if (!failure) return "";
    const bool is_shared = !gpu.shared_because.empty() || (gpu.burn && gpu.burn->report.met_others);
    if (failure->code == nvidia::cu::out_of_memory && is_shared) return "too little of its memory is free";
    if (failure->code == nvidia::cu::device_unavailable && gpu.device.compute_mode == ComputeMode::exclusive)
        return "it is in exclusive mode, and another process took it first";
    return "";
}

Probed<CudaReport> trial_of_burn(const TestedGpu& gpu) {
    Probed<CudaReport> probe;
    KernelTrial& trial = probe.report.trial.emplace();
    trial.ordinal = gpu.device.ordinal;
    trial.skipped_because = gpu.left_alone_because;
    if (!gpu.burn) return probe;
    probe.run = gpu.burn->run;
    probe.report.library = gpu.burn->report.library;
    trial.passed = burn_is_complete(gpu) && !computed_wrongly(gpu.burn->report);
    trial.skipped_because = lack_of_room(gpu.burn->report.failure, gpu);
    if (trial.skipped_because.empty()) trial.failure = gpu.burn->report.failure;
    if (was_joined(gpu)) trial.skipped_because = "another process began to use it, so the test stopped";
    return probe;
}

/// A direct link between two GPUs, and NCCL, have rules of their own.
bool broke_off_elsewhere(const Probed<LinksReport>& links) {
    const PeerLink* pair = broken_pair(links);
    if (pair != nullptr) return pair->route == Route::through_host;
    return !links.report.all_reduce && (links.run.ending != Ending::finished || links.report.failure);
}

}  // namespace

void enter_as_trials(const ActiveTest& test, Probes& probes) {
    const bool links_broke_off = test.links && broke_off_elsewhere(*test.links);
    bool is_entered = false;
    for (const auto& gpu : test.gpus) {
        Probed<CudaReport>& probe = probes.other_gpus.emplace_back(trial_of_burn(gpu));
        if (!links_broke_off) continue;
        const HostLink* link = host_link_of(test, gpu);
        if (test.linked != std::vector{gpu.device.ordinal} && (link == nullptr || link->to_host.per_second)) continue;
        probe.run = test.links->run;
        probe.report.trial->passed = false;
        probe.report.trial->skipped_because = lack_of_room(test.links->report.failure, gpu);
        if (probe.report.trial->skipped_because.empty()) probe.report.trial->failure = test.links->report.failure;
        is_entered = true;
    }
    if (!links_broke_off || is_entered) return;
    const auto has_no_room = [&](const TestedGpu& gpu) {
        return !lack_of_room(test.links->report.failure, gpu).empty();
    };
    if (std::ranges::any_of(test.gpus, has_no_room)) return;
    Probed<CudaReport>& probe = probes.other_gpus.emplace_back();
    probe.run = test.links->run;
    probe.report.library = test.links->report.library;
    probe.report.failure = test.links->report.failure;
}

}  // namespace cuwhy
