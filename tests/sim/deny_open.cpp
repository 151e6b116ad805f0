// Preloaded to make device nodes fail as only a kernel could: SIM_DENY="/dev/nvidia0=1 /dev/nvidiactl=6".
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <cstring>

#include "exported.hpp"

SIM_EXPORT int sim_open(const char* path, int flags, ...) __asm__("open");

int sim_open(const char* path, int flags, ...) {
    const char* rules = std::getenv("SIM_DENY");
    const char* rule = rules != nullptr ? std::strstr(rules, path) : nullptr;
    if (rule != nullptr && rule[std::strlen(path)] == '=') {
        errno = static_cast<int>(std::strtol(rule + std::strlen(path) + 1, nullptr, 10));
        return -1;
    }
    std::va_list rest;
    va_start(rest, flags);
    const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags, mode));
}
