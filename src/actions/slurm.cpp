#include "actions/slurm.hpp"

#include <unistd.h>

#include <cerrno>

#include "base/environment.hpp"
#include "base/file_tree.hpp"
#include "base/format.hpp"
#include "base/helper_program.hpp"
#include "base/host_list.hpp"
#include "base/paths.hpp"
#include "base/process_status.hpp"
#include "base/ranges.hpp"

namespace cuwhy {
namespace {

Result<std::string> ask_slurm(const SlurmPolicy& policy, const std::string& program, Strings arguments) {
    arguments.insert(arguments.begin(), join_path(policy.commands_folder, program));
    if (access(arguments.front().c_str(), X_OK) != 0) return system_failure(arguments.front(), errno);
    // Nothing else is passed on: SQUEUE_* and the like would change the answer.
    Strings environment;
    if (const auto configuration = own_variables().find("SLURM_CONF"))
        environment.push_back("SLURM_CONF=" + *configuration);
    return answer_of({.arguments = std::move(arguments),
                      .environment = std::move(environment),
                      .timeout_seconds = policy.command_timeout_seconds});
}

/// For each name that Slurm's job_state_string gives. A requeued job keeps its id, and may then wait or run elsewhere.
std::optional<bool> runs_here(std::string_view state, std::string_view nodes, const std::string& node) {
    constexpr auto ended = std::to_array<std::string_view>({"COMPLETED", "COMPLETING", "CANCELLED", "FAILED", "TIMEOUT",
                                                            "NODE_FAIL", "PREEMPTED", "OUT_OF_MEMORY", "DEADLINE",
                                                            "BOOT_FAIL", "STAGE_OUT", "REVOKED"});
    constexpr auto waiting = std::to_array<std::string_view>(
        {"PENDING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "SPECIAL_EXIT", "RESV_DEL_HOLD", "EXPEDITING"});
    constexpr auto placed = std::to_array<std::string_view>({"RUNNING", "SUSPENDED", "STOPPED", "SIGNALING"});
    if (holds(ended, state) || holds(waiting, state)) return false;
    if (state == "CONFIGURING" || state == "RESIZING") return true;  // its list of nodes may be changing
    if (!holds(placed, state)) return std::nullopt;
    const Strings names = expand_hosts(nodes).value_or(Strings{});
    return node.empty() || names.empty() || holds(names, node);
}

/// From [[DAYS-]HOURS:]MINUTES:SECONDS.
std::optional<std::uint64_t> parse_elapsed(std::string text) {
    constexpr std::array<std::uint64_t, 4> units{1, 60, 3600, 86400};
    std::ranges::replace(text, '-', ':');
    const auto parts = split(text, ':');
    if (parts.size() < 2 || parts.size() > units.size()) return std::nullopt;
    std::uint64_t seconds = 0;
    for (std::size_t at = 0; at < parts.size(); ++at) {
        const auto count = parse_number<unsigned>(parts[parts.size() - 1 - at]);
        if (!count) return std::nullopt;
        seconds += *count * units.at(at);
    }
    return seconds;
}

}  // namespace

// Slurm runs one slurmstepd for each step, and titles it "slurmstepd: [JOB.STEP]".
std::optional<bool> has_step_on_this_host(const std::string& job) {
    const FileTree files;
    const bool found = std::ranges::any_of(files.names("/proc"), [&](const std::string& name) {
        const auto status = is_digit(name.front()) ? process_status(parse_number(name).value_or(0)) : std::nullopt;
        return status && status->name == "slurmstepd" &&
               contains(files.text("/proc/" + name + "/cmdline"), job.empty() ? "[" : "[" + job + ".");
    });
    return found || files.link_target("/proc/self/ns/pid") == host_pid_namespace ? std::optional(found) : std::nullopt;
}

Slurm::Slurm(const SlurmPolicy& policy, std::string node)
    : Slurm({std::bind_front(ask_slurm, policy), has_step_on_this_host, geteuid() == 0}, std::move(node)) {}

JobStatus Slurm::job(const std::string& id) const {
    if (!parse_number<unsigned>(id)) return {};
    const auto answer =
        access_.ask("squeue", {"--noheader", "--all", "--states=all", "--format=%A %U %T %N", "--jobs=" + id});
    const auto has_step = access_.has_step(id);
    JobStatus status;
    if (answer) {
        if (access_.sees_all_jobs) status.running = false;
        for (const auto line : split(*answer, '\n')) {
            const auto columns = words(line);
            if (columns.size() < 3 || columns[0] != id) continue;
            status = {runs_here(columns[2], columns.size() > 3 ? columns[3] : "", node_),
                      parse_number<unsigned>(columns[1])};
            if (!status.running) status.unknown_state = columns[2];
            if (status.running != false) break;
        }
    } else if (contains(answer.error().message, "Invalid job id")) {
        status.running = false;
    } else if (answer.error().system_code == ENOENT && node_.empty()) {
        // Without Slurm's commands, its processes on the host are the only witness. In a hook they are just elsewhere.
        status.running = has_step;
    }
    if (has_step == true) status.running = true;
    return status;
}

std::optional<std::uint64_t> Slurm::seconds_since_restart(const std::string& id) const {
    // The prolog's SLURM_JOB_RESTART_COUNT would not do: Slurm 22.05 leaves it at 0 for a batch job.
    const std::string answer = access_
                                   .ask("squeue", {"--noheader", "--all", "--states=all",
                                                   "--Format=JobID,RestartCnt,TimeUsed", "--jobs=" + id})
                                   .value_or("");
    for (const auto line : split(answer, '\n')) {
        const auto columns = words(line);
        if (columns.size() == 3 && columns[0] == id && parse_number(columns[1]) > 0)
            return parse_elapsed(std::string(columns[2]));
    }
    return std::nullopt;
}

Result<NodeStatus> Slurm::node() const {
    return access_.ask("scontrol", {"show", "node", node_})
        .and_then([&](const std::string& text) -> Result<NodeStatus> {
            const std::string line = field(text, "State", '=').value_or("");
            if (line.empty()) return failure("scontrol shows no state for " + node_);
            NodeStatus status{{}, field(text, "Reason", '=').value_or("")};
            // Before 21.08, some flags were marks, as in DOWN*+DRAIN.
            for (const auto state : split(words(line).front(), '+')) {
                const auto end = std::min(state.find_first_of("*~#%$@^!-"), state.size());
                status.states.emplace_back(state.substr(0, end));
                for (const char mark : state.substr(end)) status.states.emplace_back(1, mark);
            }
            return status;
        });
}

Result<> Slurm::drain(const std::string& reason) const {
    return access_.ask("scontrol", {"update", "NodeName=" + node_, "State=DRAIN", "Reason=" + reason})
        .map([](const auto& /*output*/) {});
}

Result<> Slurm::resume() const {
    // Unlike RESUME, this does not bring back a node that is also down.
    return access_.ask("scontrol", {"update", "NodeName=" + node_, "State=UNDRAIN"}).map([](const auto& /*output*/) {});
}

}  // namespace cuwhy
