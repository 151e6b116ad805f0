#include "actions/slurm.hpp"

#include <unistd.h>

#include <cerrno>

#include "base/environment.hpp"
#include "base/file_tree.hpp"
#include "base/format.hpp"
#include "base/helper_program.hpp"
#include "base/paths.hpp"
#include "base/process_status.hpp"
#include "base/ranges.hpp"

namespace cuwhy {
namespace {

/// Slurm runs one slurmstepd for each step, and titles it "slurmstepd: [JOB.STEP]".
bool has_step_on_this_node(const std::string& job) {
    const FileTree files;
    return std::ranges::any_of(files.names("/proc"), [&](const std::string& name) {
        const auto status = is_digit(name.front()) ? process_status(parse_number(name).value_or(0)) : std::nullopt;
        return status && status->name == "slurmstepd" &&
               contains(files.text("/proc/" + name + "/cmdline"), "[" + job + ".");
    });
}

}  // namespace

Result<std::string> Slurm::ask(const std::string& program, Strings arguments) const {
    arguments.insert(arguments.begin(), join_path(policy_.commands_folder, program));
    if (access(arguments.front().c_str(), X_OK) != 0) return system_failure(arguments.front(), errno);
    // Nothing else is passed on: SQUEUE_* and the like would change the answer.
    Strings environment;
    if (const auto configuration = own_variables().find("SLURM_CONF"))
        environment.push_back("SLURM_CONF=" + *configuration);
    return answer_of({.arguments = std::move(arguments),
                      .environment = std::move(environment),
                      .timeout_seconds = policy_.command_timeout_seconds});
}

JobStatus Slurm::job(const std::string& id) const {
    constexpr auto ended =
        std::to_array<std::string_view>({"COMPLETED", "COMPLETING", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL",
                                         "PREEMPTED", "OUT_OF_MEMORY", "DEADLINE", "BOOT_FAIL"});
    if (!parse_number<unsigned>(id)) return {};
    const auto answer = ask("squeue", {"--noheader", "--all", "--states=all", "--format=%A %U %T", "--jobs=" + id});
    JobStatus status;
    if (answer) {
        // PrivateData hides other users' jobs from all but root, so silence proves nothing then.
        if (geteuid() == 0) status.running = false;
        for (const auto line : split(*answer, '\n')) {
            const auto columns = words(line);
            if (columns.size() == 3 && columns[0] == id)
                status = {!holds(ended, columns[2]), parse_number<unsigned>(columns[1])};
        }
    } else if (contains(answer.error().message, "Invalid job id")) {
        status.running = false;
    } else if (answer.error().system_code == ENOENT) {
        // Without Slurm's commands, its processes on the host are the only witness.
        if (FileTree().link_target("/proc/self/ns/pid") == host_pid_namespace) status.running = false;
    }
    if (has_step_on_this_node(id)) status.running = true;
    return status;
}

Result<NodeStatus> Slurm::node(const std::string& name) const {
    return ask("scontrol", {"show", "node", name}).and_then([&](const std::string& text) -> Result<NodeStatus> {
        const auto state = field(text, "State", '=');
        if (!state) return failure("scontrol shows no state for " + name);
        const auto first_word = state->substr(0, state->find(' '));
        return NodeStatus{contains(first_word, "DRAIN") || contains(first_word, "DOWN"),
                          field(text, "Reason", '=').value_or("")};
    });
}

Result<> Slurm::drain(const std::string& name, const std::string& reason) const {
    return ask("scontrol", {"update", "NodeName=" + name, "State=DRAIN", "Reason=" + reason})
        .map([](const auto& /*output*/) {});
}

Result<> Slurm::resume(const std::string& name) const {
    // Unlike RESUME, this does not bring back a node that is also down.
    return ask("scontrol", {"update", "NodeName=" + name, "State=UNDRAIN"}).map([](const auto& /*output*/) {});
}

}  // namespace cuwhy
