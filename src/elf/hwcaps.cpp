#include "elf/hwcaps.hpp"

#include <gnu/libc-version.h>

namespace cuwhy::elf {
namespace {

int processor_level() {
#ifdef __x86_64__
    const bool has_v2 = __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt");
    const bool has_v3 =
        __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("fma");
    const bool has_v4 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512cd") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    if (!has_v2) return 1;
    return has_v3 ? 3 + static_cast<int>(has_v4) : 2;
#else
    return 1;
#endif
}

}  // namespace

Strings hwcap_folders() {
    constexpr int first_with_levels = 33;
    constexpr int first_without_legacy = 37;
    const auto version = split(gnu_get_libc_version(), '.');
    const int minor = version.size() > 1 ? parse_number(version[1]).value_or(0) : 0;
    Strings folders;
    for (int level = processor_level(); level > 1 && minor >= first_with_levels; --level)
        folders.push_back("glibc-hwcaps/x86-64-v" + std::to_string(level));
    if (minor >= first_without_legacy) return folders;
#ifdef __x86_64__
    folders.insert(folders.end(), {"tls/x86_64", "tls", "x86_64"});
#else
    folders.insert(folders.end(), {"tls/aarch64", "tls", "aarch64"});
#endif
    return folders;
}

}  // namespace cuwhy::elf
