#pragma once

#include "nvidia/symbol.hpp"

/// The part of GPUDirect Storage that the probe calls.
namespace cuwhy::nvidia::cufile {

struct Status {
    int error;
    int cuda_error;
};

constexpr Symbol<Status()> driver_open{"cuFileDriverOpen"};

}  // namespace cuwhy::nvidia::cufile
