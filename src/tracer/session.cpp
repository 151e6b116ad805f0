#include "tracer/session.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <string>

#include "base/descriptor.hpp"

namespace cuwhy::tracer {
namespace {

struct Link {
    std::string folder;
    std::string assignment;
    Session* session = nullptr;
    OutputRing* output = nullptr;
};

void* map_shared(const Descriptor& file, std::size_t bytes) {
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    return memory == MAP_FAILED ? nullptr : memory;
}

template <typename Shared>
Shared* map_existing(const std::string& path) {
    const Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
    struct stat status{};
    return file && fstat(file.get(), &status) == 0 && status.st_size == sizeof(Shared)
               ? static_cast<Shared*>(map_shared(file, sizeof(Shared)))
               : nullptr;
}

/// The program may change its environment, so this is read once. It is never freed: other libraries' destructors
/// still call the driver.
const Link& link() {
    static const Link* const one = [] {
        auto* found = new Link;
        const std::string variable(folder_variable);
        const char* folder = std::getenv(variable.c_str());
        if (folder == nullptr) return found;
        found->folder = std::string(folder) + '/';
        found->assignment = variable + '=' + folder;
        found->session = map_existing<Session>(found->folder + std::string(session_file));
        found->output = map_existing<OutputRing>(found->folder + std::string(output_file));
        return found;
    }();
    return *one;
}

}  // namespace

Session* session() {
    return link().session;
}

OutputRing* output_ring() {
    return link().output;
}

const char* folder_assignment() {
    return link().assignment.c_str();
}

void* open_shared_file(std::string_view prefix, std::size_t bytes) {
    std::string path = link().folder + std::string(prefix) + "XXXXXX";
    const Descriptor file(mkostemp(path.data(), O_CLOEXEC));
    // Writing to a sparse file on a full disk would raise SIGBUS, and passing the size limit SIGXFSZ.
    rlimit size{};
    const bool has_room = file && getrlimit(RLIMIT_FSIZE, &size) == 0 && size.rlim_cur >= bytes &&
                          posix_fallocate(file.get(), 0, static_cast<off_t>(bytes)) == 0;
    void* memory = has_room ? map_shared(file, bytes) : nullptr;
    if (memory == nullptr) {
        if (file) unlink(path.c_str());
        return nullptr;
    }
    // The lock lasts as long as the mapping, so it tells cuwhy that we live, and leaves no descriptor open.
    flock(file.get(), LOCK_SH);
    madvise(memory, bytes, MADV_DONTFORK);
    return memory;
}

Record* open_record() {
    auto* record = static_cast<Record*>(open_shared_file(record_prefix, sizeof(Record)));
    if (record == nullptr) std::atomic_ref(session()->records_lost)++;
    return record;
}

}  // namespace cuwhy::tracer
