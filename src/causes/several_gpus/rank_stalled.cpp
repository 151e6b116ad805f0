#include "causes/cause.hpp"

namespace cuwhy::causes::rank_stalled {

constexpr Cause cause{
    .title = "A rank never reaches a collective",
    .symptoms = "A hang, or a timeout on all ranks but one.",
    .explanation =
        "One rank is held up by a data loader, a lock, a file or a kernel that never ends, and the others wait for it.",
    .remedy = "See where the silent rank is with `cuwhy hang`, and make every rank run the same collectives.",
    .quiet_when = "The rank died, or the records show that the job was still moving.",
    .usual_owner = Owner::user,
};

}  // namespace cuwhy::causes::rank_stalled
