#include "base/signal_name.hpp"

#include <array>
#include <csignal>

#include "base/format.hpp"

namespace cuwhy {

std::string signal_name(int signal) {
    constexpr auto names = std::to_array<std::pair<int, std::string_view>>({
        {SIGHUP, "SIGHUP"},
        {SIGINT, "SIGINT"},
        {SIGQUIT, "SIGQUIT"},
        {SIGILL, "SIGILL"},
        {SIGTRAP, "SIGTRAP"},
        {SIGABRT, "SIGABRT"},
        {SIGBUS, "SIGBUS"},
        {SIGFPE, "SIGFPE"},
        {SIGKILL, "SIGKILL"},
        {SIGSEGV, "SIGSEGV"},
        {SIGPIPE, "SIGPIPE"},
        {SIGTERM, "SIGTERM"},
        {SIGSYS, "SIGSYS"},
    });
    for (const auto& [number, name] : names) {
        if (number == signal) return std::string(name);
    }
    return formatted("signal {}", signal);
}

}  // namespace cuwhy
