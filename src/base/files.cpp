#include "base/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "base/format.hpp"
#include "base/interrupts.hpp"
#include "base/output_file.hpp"

namespace cuwhy {
namespace {

mode_t mode_for_new_file() {
    const mode_t mask = umask(0);
    umask(mask);
    return 0666U & ~mask;
}

bool is_written_in_place(const std::string& path, const struct stat& status) {
    // /dev/stdout may lead to a regular file, and renaming over it would destroy the link.
    return !S_ISREG(status.st_mode) || path.starts_with("/dev/std") || path.starts_with("/dev/fd/");
}

Result<> write_in_place(const std::string& path, std::string_view bytes) {
    return open_output(path, O_APPEND).and_then([&](const Descriptor& file) {
        return write_all(file.get(), bytes, path);
    });
}

}  // namespace

Result<Descriptor> open_for_reading(const std::string& path) {
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
    if (!file) return system_failure(path, errno);
    return file;
}

Result<Descriptor> open_input(const std::string& path) {
    auto file = open_for_reading(path);
    if (file) fcntl(file->get(), F_SETFL, 0);
    return file;
}

Result<std::string> read_up_to(int descriptor, std::size_t limit, const std::string& subject) {
    std::string bytes;
    std::array<char, 16384> buffer{};
    while (bytes.size() < limit) {
        const ssize_t got = read(descriptor, buffer.data(), std::min(buffer.size(), limit - bytes.size()));
        if (got == 0) break;
        if (got < 0 && errno != EINTR) return system_failure(subject, errno);
        if (got > 0) bytes.append(buffer.data(), static_cast<std::size_t>(got));
    }
    return bytes;
}

Result<std::string> read_input(const std::string& path, std::size_t limit) {
    Descriptor file;
    if (path != "-") {
        auto opened = open_input(path);
        if (!opened) return failure(opened.error());
        file = std::move(*opened);
    }
    const std::string subject = file ? path : "standard input";
    auto bytes = read_up_to(file ? file.get() : STDIN_FILENO, limit + 1, subject);
    if (bytes && bytes->size() > limit) {
        return failure(formatted("{}: larger than the limit of {}", subject, human_bytes(limit)));
    }
    if (struct stat status{};
        file && bytes && bytes->empty() && fstat(file.get(), &status) == 0 && S_ISFIFO(status.st_mode))
        return failure(path + ": a pipe that nothing writes to");
    return bytes;
}

Result<Strings> list_folder(const std::string& path) {
    const auto close_folder = [](DIR* open_folder) { closedir(open_folder); };
    const std::unique_ptr<DIR, decltype(close_folder)> folder(opendir(path.c_str()));
    if (!folder) return system_failure(path, errno);
    Strings names;
    while (const dirent* entry = readdir(folder.get())) {
        const std::string_view name = entry->d_name;
        if (name != "." && name != "..") names.emplace_back(name);
    }
    std::ranges::sort(names);
    return names;
}

std::optional<std::string> find_command(std::string_view name, std::string_view search_path) {
    if (name.empty() || contains(name, "/")) return std::nullopt;
    for (const auto folder : split(search_path, ':')) {
        std::string path = join_path(folder.empty() ? "." : folder, name);
        struct stat status{};
        if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0) return path;
    }
    return std::nullopt;
}

Result<> write_all(int descriptor, std::string_view bytes, const std::string& subject) {
    while (!bytes.empty()) {
        const ssize_t written = write(descriptor, bytes.data(), bytes.size());
        if (written < 0 && errno == EAGAIN) {
            pollfd room{descriptor, POLLOUT, 0};
            poll(&room, 1, -1);
        } else if (written < 0 && errno != EINTR) {
            return system_failure(subject, errno);
        }
        if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
    }
    return {};
}

Result<> replace_file(const std::string& path, std::string_view bytes) {
    struct stat old{};
    const bool exists = stat(path.c_str(), &old) == 0;
    if (!exists && errno != ENOENT) return system_failure(path, errno);
    if (exists && is_written_in_place(path, old)) return write_in_place(path, bytes);

    // Through a link, it is the file that is replaced.
    std::array<char, PATH_MAX> resolved{};
    const std::string target = exists && realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
    std::string draft = join_path(parent_folder(target), ".cuwhy-XXXXXX");
    const HeldSignals held;
    const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
    if (!file) return system_failure(path, errno);
    Result<> done = write_all(file.get(), bytes, path);
    const mode_t mode = exists ? old.st_mode & 0777U : mode_for_new_file();
    // A network file system tells of a full disk only when a descriptor is closed.
    if (done &&
        (close(dup(file.get())) != 0 || fchmod(file.get(), mode) != 0 || rename(draft.c_str(), target.c_str()) != 0)) {
        done = system_failure(path, errno);
    }
    if (!done) unlink(draft.c_str());
    return done;
}

Result<> can_replace_file(const std::string& path) {
    struct stat old{};
    const bool exists = stat(path.c_str(), &old) == 0;
    if (!exists && errno != ENOENT) return system_failure(path, errno);
    if (exists && S_ISDIR(old.st_mode)) return system_failure(path, EISDIR);
    const std::string needed = exists && is_written_in_place(path, old) ? path : parent_folder(path) + "/";
    if (access(needed.c_str(), W_OK) != 0) return system_failure(path, errno);
    return {};
}

}  // namespace cuwhy
