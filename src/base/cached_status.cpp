#include "base/cached_status.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>

namespace cuwhy {
namespace {

// statx, which the release's headers predate.
#ifdef __x86_64__
constexpr long statx_call = 332;
#else
constexpr long statx_call = 291;
#endif
constexpr int do_not_sync = 0x4000;
constexpr unsigned type_and_inode = 0x101;

struct ExtendedStatus {
    std::array<std::byte, 28> before_mode;
    std::uint16_t mode;
    std::uint64_t inode;
    std::array<std::byte, 88> sizes_and_times;
    std::uint32_t node_major;
    std::uint32_t node_minor;
    std::uint32_t device_major;
    std::uint32_t device_minor;
    std::array<std::byte, 112> rest;
};

#ifdef STATX_TYPE
static_assert(statx_call == SYS_statx && do_not_sync == AT_STATX_DONT_SYNC);
static_assert(type_and_inode == (STATX_TYPE | STATX_INO) && sizeof(ExtendedStatus) == sizeof(struct statx));
static_assert(offsetof(ExtendedStatus, mode) == offsetof(struct statx, stx_mode) &&
              offsetof(ExtendedStatus, inode) == offsetof(struct statx, stx_ino) &&
              offsetof(ExtendedStatus, node_major) == offsetof(struct statx, stx_rdev_major) &&
              offsetof(ExtendedStatus, device_major) == offsetof(struct statx, stx_dev_major));
#endif

}  // namespace

int cached_status(int folder, const char* name, struct stat& status) {
    ExtendedStatus found{};
    if (syscall(statx_call, folder, name, do_not_sync, type_and_inode, &found) == 0) {
        status.st_mode = found.mode;
        status.st_ino = found.inode;
        status.st_dev = makedev(found.device_major, found.device_minor);
        status.st_rdev = makedev(found.node_major, found.node_minor);
        return 0;
    }
    if (errno != ENOSYS && errno != EPERM) return errno;
    return fstatat(folder, name, &status, 0) == 0 ? 0 : errno;
}

}  // namespace cuwhy
