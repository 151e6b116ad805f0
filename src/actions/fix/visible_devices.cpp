#include "actions/fix/remedies.hpp"
#include "base/ranges.hpp"
#include "facts/allocation.hpp"
#include "facts/queries.hpp"

namespace cuwhy {
namespace {

constexpr const char* variable = "CUDA_VISIBLE_DEVICES";

Strings with_ranges_expanded(const std::vector<std::string_view>& entries, std::size_t gpu_count) {
    Strings all;
    for (const auto entry : entries) {
        const auto ends = split(entry, '-');
        const auto first = parse_number<std::size_t>(ends.front());
        const auto last = parse_number<std::size_t>(ends.back());
        const bool is_range = ends.size() == 2 && first && last;
        if (!is_range) all.emplace_back(entry);
        for (std::size_t index = first.value_or(0); is_range && index <= *last && index < gpu_count; ++index)
            all.push_back(std::to_string(index));
    }
    return all;
}

/// The entries that the user meant, whatever stands around and between them.
Strings meant_entries(std::string value, const std::vector<const NvmlGpu*>& gpus) {
    std::ranges::replace_if(value, [](char letter) { return contains(",;[](){}\"'", {&letter, 1}); }, ' ');
    Strings entries;
    for (const auto& word : with_ranges_expanded(words(value), gpus.size())) {
        std::string entry = lowercase(word);
        for (const std::string_view prefix : {"cuda:", "gpu-"})
            entry.erase(0, entry.starts_with(prefix) ? prefix.size() : 0);
        if (const auto index = entry.size() <= 3 ? parse_number<unsigned>(entry) : std::nullopt) {
            entry = *index < gpus.size() ? std::to_string(*index) : "";
        } else {
            const auto* gpu = find_first(
                gpus, [&](const NvmlGpu* one) { return entry.size() > 3 && one->uuid.starts_with("GPU-" + entry); });
            entry = gpu != nullptr ? (*gpu)->uuid : "";
        }
        if (!entry.empty() && !holds(entries, entry)) entries.push_back(std::move(entry));
    }
    return entries;
}

Remedy setting(const Strings& entries, std::string_view meaning) {
    return {std::string(variable) + " " + std::string(meaning), {{variable, join(entries, ",")}}};
}

}  // namespace

std::vector<Remedy> visible_devices_remedies(const Machine& machine, const Variables& variables) {
    const auto gpus = nvml_gpus(machine);
    const std::string value = variables.get(variable);
    const Strings meant = meant_entries(value, gpus);
    const bool means_all = contains(lowercase(value), "all");
    // "none" or "cpu" was meant to hide them.
    if (!means_all && std::ranges::none_of(value, is_digit)) return {};
    if (machine.place.in_slurm_job()) {
        // By UUID, since Slurm's numbers need not be CUDA's.
        Strings given;
        for (const NvmlGpu* gpu : gpus) {
            if (was_given(machine, *gpu) == true && !gpu->mig_enabled) given.push_back(gpu->uuid);
        }
        if (given.empty()) return {};
        Strings chosen = given;
        std::erase_if(chosen, [&](const std::string& uuid) {
            const auto position = std::ranges::find(gpus, uuid, &NvmlGpu::uuid) - gpus.begin();
            return !holds(meant, uuid) && !holds(meant, std::to_string(position));
        });
        if (chosen.empty() && !means_all && given.size() > 1) return {};
        return {setting(chosen.empty() ? given : chosen, "set to GPUs that Slurm gave this job")};
    }
    // Other schedulers leave no second record of what they gave.
    for (const char* job : {"PBS_JOBID", "LSB_JOBID", "SGE_TASK_ID", "_CONDOR_SLOT", "FLUX_JOB_ID", "OAR_JOB_ID"}) {
        if (variables.has(job)) return {};
    }
    if (!meant.empty()) return {setting(meant, "written as the driver reads it")};
    if (means_all) return {{std::string(variable) + " unset, which is how to say all", {{variable, std::nullopt}}}};
    if (gpus.size() == 1) return {setting({"0"}, "set to the only GPU here")};
    return {};
}

}  // namespace cuwhy
