#include "read/inspect/system_call.hpp"

#include <sys/syscall.h>

#include "base/clock.hpp"
#include "base/file_tree.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "read/inspect/sockets.hpp"

namespace cuwhy::live {
namespace {

#if defined(__x86_64__)
constexpr long old_poll = SYS_poll;
constexpr long old_select = SYS_select;
constexpr long old_pause = SYS_pause;
#else
constexpr long old_poll = SYS_ppoll;
constexpr long old_select = SYS_pselect6;
constexpr long old_pause = SYS_rt_sigsuspend;
#endif

bool is_any(long number, std::initializer_list<long> numbers) {
    return holds(numbers, number);
}

Blockage by_kernel_function(const std::string& name) {
    using enum Blockage::Kind;
    constexpr auto parts = std::to_array<std::pair<std::string_view, Blockage::Kind>>({{"futex", lock},
                                                                                       {"nanosleep", sleep},
                                                                                       {"pause", sleep},
                                                                                       {"sigsuspend", sleep},
                                                                                       {"pipe", pipe},
                                                                                       {"wait_for_partner", pipe},
                                                                                       {"fifo_open", pipe},
                                                                                       {"do_wait", child},
                                                                                       {"poll", events},
                                                                                       {"select", events},
                                                                                       {"accept", events},
                                                                                       {"sk_wait", socket},
                                                                                       {"unix_stream", socket},
                                                                                       {"locks_", file_lock},
                                                                                       {"setlk", file_lock},
                                                                                       {"nfs", file},
                                                                                       {"rpc_wait", file},
                                                                                       {"request_wait_answer", file}});
    const auto* known = find_first(parts, [&](const auto& part) { return contains(name, part.first); });
    return known != nullptr ? Blockage{known->second} : Blockage{other, name == "0" ? "" : name};
}

/// With the type of its file system, if that is a network's. The file itself is not touched, since that could hang.
std::string with_file_system(int pid, const std::string& path) {
    const std::string mounts = FileTree().read(formatted("/proc/{}/mounts", pid)).value_or("");
    std::string_view folder;
    std::string_view type;
    for (const auto line : split(mounts, '\n')) {
        const auto cells = words(line);
        if (cells.size() < 3 || cells[1].size() < folder.size() || !path.starts_with(formatted("{}/", cells[1])))
            continue;
        folder = cells[1];
        type = cells[2];
    }
    constexpr std::array remote{"nfs", "lustre", "gpfs", "ceph", "cifs", "smb", "beegfs", "weka", "fuse", "9p"};
    const bool is_remote = std::ranges::any_of(remote, [&](std::string_view one) { return type.starts_with(one); });
    return is_remote ? formatted("{} on {}", path, type) : path;
}

/// `guess` tells a named pipe from a file.
Blockage on_descriptor(int pid, Address descriptor, Blockage::Kind guess) {
    using enum Blockage::Kind;
    const std::string target =
        FileTree().link_target(formatted("/proc/{}/fd/{}", pid, static_cast<int>(descriptor))).value_or("");
    if (target.starts_with("pipe:")) return {pipe};
    if (target.starts_with("socket:")) {
        const auto sockets = tcp_sockets(pid);
        const TcpSocket* tcp = find_first(sockets, [&](const TcpSocket& one) { return one.name == target; });
        if (tcp != nullptr && tcp->listens) return {events};
        return {socket, tcp == nullptr ? "" : formatted("{}:{}", tcp->remote.address, tcp->remote.port)};
    }
    if (target.starts_with("/dev/pts/") || target.starts_with("/dev/tty")) return {terminal};
    if (!target.starts_with('/')) return {events};
    return {target.starts_with("/dev/") && !target.starts_with("/dev/shm/") ? other : guess,
            with_file_system(pid, target)};
}

/// `unit` is that of the second field, in seconds.
Blockage sleep_of(Memory& memory, Address time, double unit = 1e-9) {
    if (time == 0) return {Blockage::Kind::sleep};
    return {Blockage::Kind::sleep, "",
            static_cast<double>(memory.at<std::int64_t>(time)) +
                (unit * static_cast<double>(memory.at<std::int64_t>(time, 8)))};
}

Blockage on_clock(Memory& memory, const SystemCall& call) {
    Blockage blockage = sleep_of(memory, call.arguments[2]);
    if (blockage.seconds && (call.arguments[1] & TIMER_ABSTIME) != 0)
        *blockage.seconds -= 1e-9 * static_cast<double>(coarse_time(static_cast<clockid_t>(call.arguments[0])));
    return blockage;
}

}  // namespace

bool SystemCall::survives_a_stop() const {
    return is_any(number, {SYS_futex, SYS_nanosleep, SYS_clock_nanosleep, SYS_restart_syscall, SYS_ppoll, old_poll,
                           SYS_pselect6, old_select, SYS_wait4, SYS_waitid, SYS_flock, SYS_sched_yield, old_pause});
}

bool SystemCall::was_taken_up_again() const {
    return number == SYS_restart_syscall;
}

std::optional<SystemCall> system_call_of(int pid, int thread) {
    const std::string text = FileTree().text(formatted("/proc/{}/task/{}/syscall", pid, thread));
    const auto cells = words(text);
    if (cells.size() < 3) return std::nullopt;
    const auto cell = [&](std::size_t at) { return parse_number<Address>(cells[at], 16).value_or(0); };
    SystemCall call{parse_number<long>(cells[0]).value_or(-1), {}, cell(cells.size() - 2), cell(cells.size() - 1)};
    for (std::size_t at = 0; at < call.arguments.size() && at + 3 < cells.size(); ++at)
        call.arguments.at(at) = cell(at + 1);
    return call;
}

Blockage blockage_of(int pid, int thread, const std::optional<SystemCall>& call) {
    using enum Blockage::Kind;
    Blockage guess = by_kernel_function(FileTree().text(formatted("/proc/{}/task/{}/wchan", pid, thread)));
    if (!call) return guess;
    const auto is = [&](std::initializer_list<long> numbers) { return is_any(call->number, numbers); };
    const auto& arguments = call->arguments;
    const Blockage::Kind of_file = guess.kind == pipe ? pipe : file;
    Memory memory(pid);
    if (is({SYS_futex})) return {lock};
    if (is({SYS_wait4, SYS_waitid})) return {child};
    if (is({SYS_nanosleep})) return sleep_of(memory, arguments[0]);
    if (is({SYS_clock_nanosleep})) return on_clock(memory, *call);
    if (is({SYS_pselect6, old_select}) && static_cast<int>(arguments[0]) == 0)
        return sleep_of(memory, arguments[4], call->number == SYS_pselect6 ? 1e-9 : 1e-6);
    if (is({SYS_ppoll, old_poll}) && arguments[1] == 1)
        return on_descriptor(pid, memory.at<std::uint32_t>(arguments[0]), pipe);
    if (is({SYS_flock, SYS_fcntl})) return on_descriptor(pid, arguments[0], file_lock);
    if (is({SYS_write, SYS_writev, SYS_pwrite64, SYS_fsync, SYS_fdatasync, SYS_close, SYS_sendfile}))
        return on_descriptor(pid, arguments[0], of_file == pipe ? pipe : file_write);
    if (is({SYS_read, SYS_readv, SYS_pread64, SYS_getdents64, SYS_ioctl, SYS_recvfrom, SYS_recvmsg, SYS_sendto,
            SYS_sendmsg, SYS_connect, SYS_accept, SYS_accept4}))
        return on_descriptor(pid, arguments[0], of_file);
    if (!is({SYS_openat, SYS_newfstatat})) return guess;
    constexpr std::size_t longest_path = 512;
    std::string path = memory.text(arguments[1], longest_path);
    if (!path.starts_with('/'))
        path = join_path(FileTree().link_target(formatted("/proc/{}/cwd", pid)).value_or("."), path);
    return {of_file, with_file_system(pid, path)};
}

}  // namespace cuwhy::live
