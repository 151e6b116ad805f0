#include "causes/cause.hpp"

namespace cuwhy::causes::use_after_free {

constexpr Cause cause{
    .title = "A kernel uses memory that has been freed",
    .symptoms = "Wrong results that come and go, or an illegal address. `cuwhy run --fence` shows it.",
    .explanation = "The address of freed memory soon belongs to another allocation, so its use raises no error.",
    .remedy = "Keep the allocation, or its tensor, until the kernel has been launched.",
    .quiet_when = "The kernel is given the address, and never reads or writes there.",
    .explains = {Id::illegal_memory_access},
    .usual_owner = Owner::user,
};

}  // namespace cuwhy::causes::use_after_free
