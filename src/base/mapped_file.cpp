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
    if (size == 0) return MappedFile(nullptr, path, status);
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file->get(), 0);
    if (start == MAP_FAILED) return system_failure(path, errno);
    return MappedFile(static_cast<char*>(start), path, status);
}

MappedFile::MappedFile(char* start, std::string path, const struct stat& status)
    : start_(start, Unmap{static_cast<std::size_t>(status.st_size)}), path_(std::move(path)), status_(status) {}

Result<> MappedFile::check_unchanged() const {
    // A file that was removed or renamed over lives on for those who have it mapped.
    struct stat now{};
    if (stat(path_.c_str(), &now) != 0) return errno == ENOENT ? Result<>{} : system_failure(path_, errno);
    const bool is_as_it_was = now.st_size == status_.st_size && now.st_mtim.tv_sec == status_.st_mtim.tv_sec &&
                              now.st_mtim.tv_nsec == status_.st_mtim.tv_nsec;
    if (is_as_it_was || now.st_ino != status_.st_ino) return {};
    return failure(path_ + ": it changed while it was being read; try again");
}

void MappedFile::Unmap::operator()(char* start) const {
    munmap(start, size);
}

}  // namespace cuwhy
