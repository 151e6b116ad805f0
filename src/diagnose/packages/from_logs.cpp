// Causes that show only when something is compiled. The tables in logs/patterns name them.
#include "diagnose/causes.hpp"

namespace cuwhy {

constexpr Cause causes::toolkit_too_old{
    .id = "toolkit-too-old",
    .title = "The toolkit is older than the GPU or the code",
    .symptoms = "\"nvcc fatal: Unsupported gpu architecture\".",
    .explanation =
        "Each GPU generation needs a toolkit of its own time: 11.8 for Ada and Hopper, 12.8 for Blackwell. An old "
        "`/usr/bin/nvcc` often hides a newer one.",
    .remedy = "Install a newer toolkit and put it first on `PATH`.",
    .quiet_when = "The architecture is one that newer toolkits have dropped.",
    .usual_owner = Owner::user,
};

constexpr Cause causes::host_compiler_unsupported{
    .id = "host-compiler-unsupported",
    .title = "nvcc does not accept this C++ compiler",
    .symptoms = "\"unsupported GNU version! gcc versions later than N are not supported\".",
    .explanation = "Each toolkit knows the compilers of its own time.",
    .remedy = "Give nvcc an older compiler (`-ccbin g++-12`, or `CUDAHOSTCXX`), or install a newer toolkit.",
    .quiet_when = "The compiler is within the toolkit's range.",
    .usual_owner = Owner::user,
};

}  // namespace cuwhy
