// A stand-in for the toolkit's stubs: no imports, and an error from every call.
#include "exported.hpp"

SIM_EXPORT int cuInit(unsigned /*flags*/) {
    return 34;
}

SIM_EXPORT int nvmlInit_v2() {
    return 9;
}
