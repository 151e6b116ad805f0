#include "base/mapped_file.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/files.hpp"

namespace cuwhy {

Result<MappedFile> MappedFile::open(const std::string& path) {
    struct stat status{};
    // Before opening, since opening a device can have effects.
    if (stat(path.c_str(), &status) != 0) return system_failure(path, errno);
    if (!S_ISREG(status.st_mode)) return failure(path + ": not a regular file");
    const auto file = open_for_reading(path);
    if (!file) return failure(file.error());
    if (fstat(file->get(), &status) != 0) return system_failure(path, errno);
    const auto size = static_cast<std::size_t>(status.st_size);
    if (size == 0) return MappedFile(nullptr, 0);
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file->get(), 0);
    if (start == MAP_FAILED) return system_failure(path, errno);
    return MappedFile(static_cast<char*>(start), size);
}

void MappedFile::Unmap::operator()(char* start) const {
    munmap(start, size);
}

}  // namespace cuwhy
