#include "base/output_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/clock.hpp"

namespace cuwhy {

Result<Descriptor> open_output(const std::string& path, int flags) {
    constexpr double patience_seconds = 2;
    constexpr int pause_ms = 10;
    for (const Deadline give_up = after_seconds(patience_seconds); Clock::now() < give_up; poll(nullptr, 0, pause_ms)) {
        Descriptor file(open(path.c_str(), flags | O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666));
        if (file) return file;
        const int error = errno;
        struct stat status{};
        if (error != ENXIO || stat(path.c_str(), &status) != 0 || !S_ISFIFO(status.st_mode))
            return system_failure(path, error);
    }
    return failure(path + ": a pipe that nothing reads");
}

}  // namespace cuwhy
