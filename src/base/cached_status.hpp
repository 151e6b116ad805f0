#pragma once

#include <sys/stat.h>

namespace cuwhy {

/// A file's type, inode and devices, without asking a network file system's server, which may be what hangs on this
/// node. Gives 0 or an errno.
int cached_status(int folder, const char* name, struct stat& status);

}  // namespace cuwhy
