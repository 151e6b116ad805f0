#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cuwhy {

/// The kernel gives its first PID namespace this fixed name.
constexpr std::string_view host_pid_namespace = "pid:[4026531836]";

/// The line in /proc/PID/stat.
struct ProcessStatus {
    std::string name;
    char state = '?';
    int parent = 0;
    unsigned flags = 0;
    int threads = 0;
    std::uint64_t start_ticks = 0;
    std::uint64_t stack_start = 0;  ///< random at each exec and kept by fork; 0 if it may not be read

    /// A zombie whose threads have all ended too.
    [[nodiscard]] bool dead() const { return (state == 'Z' || state == 'X') && threads <= 1; }
    [[nodiscard]] bool kernel_thread() const { return (flags & 0x200000U) != 0; }
    [[nodiscard]] bool exiting() const { return (flags & 0x4U) != 0; }
    /// gVisor reports no flags at all, and then this cannot be ruled out.
    [[nodiscard]] bool forked_without_exec() const { return (flags & 0x40U) != 0 || flags == 0; }
};

std::optional<ProcessStatus> parse_process_status(std::string_view line);
/// Nothing if there is no such process.
std::optional<ProcessStatus> process_status(int pid);

}  // namespace cuwhy
