#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "actions/policy.hpp"
#include "base/result.hpp"

namespace cuwhy {

struct JobStatus {
    std::optional<bool> running;  ///< on this node; nothing if Slurm could not be asked, or its answer is not known
    std::optional<unsigned> uid;
    std::string unknown_state{};
};

using JobStatuses = std::map<std::string, JobStatus>;

struct NodeStatus {
    Strings states;  ///< IDLE, DRAIN and so on
    std::string reason;
};

/// Of this job, or of any if `job` is empty; nothing if the host's processes cannot be seen.
std::optional<bool> has_step_on_this_host(const std::string& job);

/// The ways in which Slurm is reached.
struct SlurmAccess {
    /// A command's output; on failure, that is in the error.
    std::function<Result<std::string>(const std::string& program, Strings arguments)> ask;
    /// Whether a step of this job runs on this host; nothing if the host's processes cannot be seen.
    std::function<std::optional<bool>(const std::string& job)> has_step;
    bool sees_all_jobs = false;  ///< PrivateData hides other users' jobs from all but root
};

/// Slurm's own commands, each with a deadline. Every call is a request to the controller, so none is on a clean path.
class Slurm {
public:
    /// `node` is Slurm's name for this node; empty if that is not known.
    Slurm(SlurmAccess access, std::string node) : access_(std::move(access)), node_(std::move(node)) {}
    explicit Slurm(const SlurmPolicy& policy, std::string node = "");

    [[nodiscard]] JobStatus job(const std::string& id) const;
    /// How long the present run of a requeued job has lasted; nothing for a first run, or if Slurm does not say.
    [[nodiscard]] std::optional<std::uint64_t> seconds_since_restart(const std::string& id) const;
    [[nodiscard]] Result<NodeStatus> node() const;
    [[nodiscard]] Result<> drain(const std::string& reason) const;
    [[nodiscard]] Result<> resume() const;

private:
    SlurmAccess access_;
    std::string node_;
};

}  // namespace cuwhy
