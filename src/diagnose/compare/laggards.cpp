#include "diagnose/compare/laggards.hpp"

#include "base/format.hpp"
#include "base/ranges.hpp"

namespace cuwhy {

std::vector<Lag> worst_lags(const std::vector<GpuSpeeds>& gpus) {
    const auto share = [](const Lag& lag) { return lag.speed.per_second / lag.usual; };
    std::vector<Lag> worst;
    for (auto& lag : find_lags(gpus)) {
        if (!lag.speed.excuse.empty()) continue;
        if (worst.empty() || worst.back().gpu != lag.gpu) {
            worst.push_back(std::move(lag));
        } else if (share(lag) < share(worst.back())) {
            worst.back() = std::move(lag);
        }
    }
    return worst;
}

Finding lag_finding(const GpuSpeeds& gpu, const Lag& lag) {
    const Measure measure = lag.speed.measure;
    return {
        .id = Id::gpu_underperforms,
        .severity = Severity::warning,
        .confidence = is_copy(measure) ? Confidence::possible : Confidence::likely,
        .summary = formatted("{} reaches {:.0f}% of the usual speed of its kind in {}", gpu.name,
                             100 * lag.speed.per_second / lag.usual, describe(measure)),
        .evidence = {{Source::file,
                      formatted("{}, where the median of {} GPUs is {}", describe_speed(measure, lag.speed.per_second),
                                lag.peers, describe_speed(measure, lag.usual))}},
        .fix =
            {"reset: if a longer test there shows it too, reset the GPU, and have it serviced if that does not help:",
             step::run("cuwhy test --seconds 60")},
        .subject = {.gpu = gpu.uuid},
        .action = Action::reset};
}

Findings apply_policy(Findings findings, const Policy& policy) {
    std::erase_if(findings, [&](const Finding& finding) { return holds(policy.ignored, finding.id); });
    for (auto& finding : findings) {
        if (const auto chosen = policy.severities.find(finding.id); chosen != policy.severities.end())
            finding.severity = chosen->second;
    }
    return findings;
}

}  // namespace cuwhy
