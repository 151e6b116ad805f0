#pragma once

#include <elf.h>

#include <cstdint>
#include <string_view>

namespace cuwhy::elf {

/// How glibc names the architecture that cuwhy was built for.
struct Architecture {
    std::uint16_t machine;
    std::int32_t cache_flags;  ///< of an entry in ld.so.cache
    std::string_view triplet;  ///< of Debian's library folders
};

#if defined(__x86_64__)
constexpr Architecture native{EM_X86_64, 0x0303, "x86_64-linux-gnu"};
#elif defined(__aarch64__)
constexpr Architecture native{EM_AARCH64, 0x0a03, "aarch64-linux-gnu"};
#else
#error "cuwhy supports x86-64 and aarch64"
#endif

}  // namespace cuwhy::elf
