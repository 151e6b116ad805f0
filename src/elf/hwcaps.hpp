#pragma once

#include "base/text.hpp"

namespace cuwhy::elf {

/// The subfolders that this glibc tries on this processor before a folder itself, the best first.
Strings hwcap_folders();

}  // namespace cuwhy::elf
