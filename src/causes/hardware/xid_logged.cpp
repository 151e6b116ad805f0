#include "analysis/hardware/faults.hpp"
#include "causes/cause.hpp"

namespace cuwhy::causes::xid_logged {
namespace {

Findings rule(const Hardware& hardware) {
    return judge_cards(hardware, Id::xid_logged, nullptr);
}

}  // namespace

constexpr Cause cause{
    .title = "The driver logged an Xid that asks for no reset",
    .symptoms = "Xid 13, 31 or 43 in the kernel log, or a number that NVIDIA does not tie to the hardware.",
    .explanation =
        "The driver logs a program's own faults, such as a bad memory access, in the same form as the GPU's. The "
        "program was stopped, and the GPU carries on. A few Xids, such as 157, report wear that its vendor should hear "
        "of. One that cuwhy does not know makes the verdict unknown.",
    .remedy =
        "Rerun, and debug the program that is named. Suspect the GPU only if unrelated programs keep meeting it there.",
    .quiet_when = "The Xid is over a day old, is from before the driver was last loaded, or only follows from a kill.",
    .on_hardware = rule,
    .usual_owner = Owner::user,
};

}  // namespace cuwhy::causes::xid_logged
