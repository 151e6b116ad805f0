#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <functional>
#include <string>

#include "actions/reaper.hpp"
#include "analysis/finding.hpp"
#include "analysis/policy.hpp"

namespace cuwhy {

enum class HookPoint : std::uint8_t { prolog, epilog, health };

struct HookSettings {
    Policy policy;
    ReapPolicy reap;
    SlurmPolicy slurm;
    double timeout_seconds = 0;
};

/// All that a hook reads from its node and does to it.
struct HookWorld {
    Variables variables;
    Slurm slurm;
    std::function<Machine()> look;
    std::function<std::map<int, KillResult>(const ReapPlan&)> carry_out;
    std::function<void()> pause;  ///< between two looks
    std::function<void(const nlohmann::ordered_json& event, bool is_trouble)> log;
    std::vector<int> ancestors;  ///< the processes that the hook runs under
};

/// Adds the verdict, the problems and what went unchecked to a line for the log.
void describe_diagnosis(const Diagnosis& diagnosis, nlohmann::ordered_json& event);

/// Looks, acts as far as the settings allow, and logs both. True if Slurm must be told that the hook failed.
bool run_node_hook(HookPoint point, const std::string& name, const HookSettings& settings, const HookWorld& world);
/// The same, on this machine.
bool run_node_hook(HookPoint point, const std::string& name, const HookSettings& settings);

/// The one line for the job's output if its GPU is not fit; empty if it is.
std::string task_warning(const HookSettings& settings);

}  // namespace cuwhy
