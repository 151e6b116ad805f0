#pragma once

#include <string>

#include "nvidia/cuda_abi.hpp"

namespace cuwhy::nvidia {

/// As nvidia-smi prints it, without GPU- or MIG-.
std::string uuid_text(const cu::Uuid& uuid);

}  // namespace cuwhy::nvidia
