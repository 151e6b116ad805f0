#include "causes/cause.hpp"

namespace cuwhy::causes::buffer_overrun {

constexpr Cause cause{
    .title = "A kernel reaches outside an allocation",
    .symptoms = "Wrong results, or a crash much later. `cuwhy run --guard`, `--fence` and compute-sanitizer show it.",
    .explanation = "A small overrun usually lands in mapped memory, and so raises no error.",
    .remedy = "Check that kernel's bounds test, and the element size used for the allocation.",
    .quiet_when = "The address is far from any allocation.",
    .explains = {Id::illegal_memory_access},
    .usual_owner = Owner::user,
};

}  // namespace cuwhy::causes::buffer_overrun
