#include "causes/cause.hpp"

namespace cuwhy::causes::nccl_slow_rank {

constexpr Cause cause{
    .title = "One rank is so slow that the others wait for it",
    .symptoms =
        "\"Watchdog caught collective operation timeout\", with no other error; or a job that is slower than it should "
        "be. "
        "`cuwhy run` names such a rank.",
    .explanation = "One rank was still loading, saving, compiling or evaluating while the others waited.",
    .remedy = "Raise the process group's timeout, or move the slow work out from between collectives.",
    .quiet_when =
        "A rank died or faulted first. For a timeout with nothing more to go on, `rank-stalled` is listed ahead of it.",
    .usual_owner = Owner::user,
};

}  // namespace cuwhy::causes::nccl_slow_rank
