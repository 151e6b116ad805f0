#pragma once

#include "base/result.hpp"
#include "base/text.hpp"

/// Reaching the nodes of a running Slurm job.
namespace cuwhy {

struct SlurmAllocation {
    std::string id;  ///< the plain number, also for a task of an array
    Strings nodes;
};

/// It fails unless the job is running.
Result<SlurmAllocation> find_allocation(const std::string& job);

struct NodeAnswers {
    Strings texts;           ///< one for each node, in Slurm's order; empty if it gave none
    std::string complaints;  ///< of srun and of the nodes
};

/// Runs this program with these arguments on each node, beside the job's own steps. It must print with `for_srun`.
Result<NodeAnswers> ask_nodes(const SlurmAllocation& job, const Strings& arguments, double timeout_seconds);
/// One line of ASCII in short pieces, which srun cannot mix with other nodes'.
std::string for_srun(std::string_view line);

}  // namespace cuwhy
