#include "causes/cause.hpp"

namespace cuwhy::causes::rank_stalled {

constexpr Cause cause{
    .title = "A rank never reaches a collective, or never joins the job",
    .symptoms = "A hang, or a timeout on all ranks but one.",
    .explanation =
        "One rank is held up by a data loader, a lock, a file or a kernel that never ends, and the others wait for it.",
    .remedy =
        "Make every rank run the same collectives. `cuwhy hang` shows where each rank of a job that hangs is, and "
        "`cuwhy run --stall` does so by itself.",
    .quiet_when = "The rank died, or the records show that the job was still moving.",
    .usual_owner = Owner::user,
    .usual_fix =
        [] { return Steps{"find what holds up the silent rank, and make every rank run the same collectives"}; },
};

}  // namespace cuwhy::causes::rank_stalled
