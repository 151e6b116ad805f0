#include "base/start_up.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>

namespace cuwhy {
namespace {

constexpr std::array survivable{SIGPIPE, SIGXFSZ, SIGBUS};

/// A page that a mapped file has lost reads as zeros, and `MappedFile::check_unchanged` tells afterwards. Exiting here
/// would end a traced program with us.
bool replace_lost_page(void* address) {
    if (Dl_info code{}; dladdr(address, &code) != 0) return false;
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    char* start = static_cast<char*>(address) - (reinterpret_cast<std::uintptr_t>(address) % page);
    return mmap(start, page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

/// After SIGPIPE or SIGXFSZ, the write fails with an errno.
void survive(int signal, siginfo_t* details, void* /*context*/) {
    if (signal != SIGBUS || (details->si_code == BUS_ADRERR && replace_lost_page(details->si_addr))) return;
    std::signal(signal, SIG_DFL);
    raise(signal);
}

bool is_ignored(int signal) {
    struct sigaction current{};
    return sigaction(signal, nullptr, &current) == 0 && current.sa_handler == SIG_IGN;
}

}  // namespace

void prepare_process() {
    // Or the next file opened would become that stream. This one can be neither read nor written.
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (fcntl(stream, F_GETFD) < 0) open("/", O_PATH | O_CLOEXEC);
    }
    struct sigaction action{};
    action.sa_sigaction = survive;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    for (const int signal : survivable) {
        if (!is_ignored(signal)) sigaction(signal, &action, nullptr);
    }
}

void drop_signal_handlers() {
    for (const int signal : survivable) {
        if (!is_ignored(signal)) std::signal(signal, SIG_DFL);
    }
}

}  // namespace cuwhy
