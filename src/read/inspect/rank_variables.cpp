#include "read/inspect/rank_variables.hpp"

#include <array>

#include "base/format.hpp"
#include "facts/ranks.hpp"

namespace cuwhy::live {

std::optional<RankClaim> rank_among(const Variables& variables) {
    constexpr auto launchers = std::to_array<std::array<std::string_view, 4>>(
        {{"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
         {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
         {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
         {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "", ""}});
    const auto number = [&](std::string_view name) {
        const auto value = parse_number(variables.get(name));
        return value >= 0 && value < Ranks::most ? value : std::nullopt;
    };
    for (const auto& [rank, size, local_rank, local_size] : launchers) {
        // A batch script is task 0 too, and so is the only task of a step.
        if (!number(rank) || (rank == "SLURM_PROCID" && number(size) < 2)) continue;
        return RankClaim{std::string(rank), *number(rank), number(size), number(local_rank), number(local_size)};
    }
    // Lightning starts the other ranks from the first, and tells each only its place on the node.
    if (number("LOCAL_RANK") && number("WORLD_SIZE") && number("NODE_RANK").value_or(0) == 0)
        return RankClaim{"LOCAL_RANK", *number("LOCAL_RANK"), number("WORLD_SIZE")};
    return std::nullopt;
}

std::string job_among(const Variables& variables) {
    if (variables.has("MASTER_PORT"))
        return formatted("{}:{}", variables.get("MASTER_ADDR"), variables.get("MASTER_PORT"));
    if (variables.has("PMIX_NAMESPACE")) return variables.get("PMIX_NAMESPACE");
    return variables.has("SLURM_STEP_ID")
               ? formatted("{}.{}", variables.get("SLURM_JOB_ID"), variables.get("SLURM_STEP_ID"))
               : "";
}

}  // namespace cuwhy::live
