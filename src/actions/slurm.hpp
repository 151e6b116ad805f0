#pragma once

#include <map>
#include <optional>
#include <string>

#include "actions/policy.hpp"
#include "base/result.hpp"

namespace cuwhy {

struct JobStatus {
    std::optional<bool> running;  ///< nothing if Slurm could not be asked
    std::optional<unsigned> uid;
};

using JobStatuses = std::map<std::string, JobStatus>;

struct NodeStatus {
    bool drained = false;
    std::string reason;
};

/// Slurm's own commands, each with a deadline. Every call is a request to the controller, so none is on a clean path.
class Slurm {
public:
    explicit Slurm(SlurmPolicy policy) : policy_(std::move(policy)) {}

    [[nodiscard]] JobStatus job(const std::string& id) const;
    [[nodiscard]] Result<NodeStatus> node(const std::string& name) const;
    [[nodiscard]] Result<> drain(const std::string& name, const std::string& reason) const;
    [[nodiscard]] Result<> resume(const std::string& name) const;

private:
    /// The command's output; on failure, that is in the error.
    [[nodiscard]] Result<std::string> ask(const std::string& program, Strings arguments) const;

    SlurmPolicy policy_;
};

}  // namespace cuwhy
