#pragma once

#include "base/environment.hpp"

namespace cuwhy::live {

/// A process's place in a job, as its launcher told it.
struct RankClaim {
    std::string variable;  ///< that holds `rank`; a launcher's own place is in another than its ranks'
    int rank = 0;
    std::optional<int> size{};
    std::optional<int> local_rank{};
    std::optional<int> local_size{};

    [[nodiscard]] bool is_same(const RankClaim& other) const {
        return variable == other.variable && rank == other.rank;
    }
};

/// By the variables of PyTorch, Open MPI, MPICH or Slurm, in that order.
std::optional<RankClaim> rank_among(const Variables& variables);
/// What all the ranks of a job share, on all its nodes. Empty if there is nothing.
std::string job_among(const Variables& variables);

}  // namespace cuwhy::live
