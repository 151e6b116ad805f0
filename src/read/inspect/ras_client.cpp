#include "read/inspect/ras_client.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "base/file_tree.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "read/hang/texts.hpp"

namespace cuwhy::live {
namespace {

/// Empty unless it is a loopback address, or stands for all of the machine's.
std::string loopback_for(const std::string& address) {
    if (address == "0.0.0.0") return "127.0.0.1";
    if (address == "::") return "::1";
    return address.starts_with("127.") || address == "::1" ? address : "";
}

int ras_port(const Variables& variables) {
    constexpr int usual = 28028;
    const std::string address = variables.get("NCCL_RAS_ADDR");
    return parse_number(address.substr(address.rfind(':') + 1)).value_or(usual);
}

Result<Descriptor> connect_to(const TcpSocket::End& service) {
    const auto port = htons(static_cast<std::uint16_t>(service.port));
    sockaddr_in old_form{.sin_family = AF_INET, .sin_port = port, .sin_addr = {}, .sin_zero = {}};
    const sockaddr_in6 new_form{AF_INET6, port, 0, in6addr_loopback, 0};
    const bool is_old = inet_pton(AF_INET, service.address.c_str(), &old_form.sin_addr) == 1;
    Descriptor line(socket(is_old ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0));
    constexpr timeval limit{.tv_sec = 1, .tv_usec = 0};
    setsockopt(line.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    const void* address = is_old ? static_cast<const void*>(&old_form) : &new_form;
    if (connect(line.get(), static_cast<const sockaddr*>(address), is_old ? sizeof old_form : sizeof new_form) != 0)
        return system_failure("cannot connect", errno);
    return line;
}

Result<std::string> ras_answer(const TcpSocket::End& service, std::string_view request) {
    // The service itself waits five seconds for a rank that does not answer.
    constexpr int patience_seconds = 7;
    constexpr std::size_t longest = 16 * mebibyte;
    const auto line = connect_to(service);
    if (!line) return failure(line.error());
    send(line->get(), request.data(), request.size(), MSG_NOSIGNAL);
    const Deadline deadline = after_seconds(patience_seconds);
    std::string answer;
    std::array<char, 16384> buffer{};
    for (pollfd wanted{line->get(), POLLIN, 0}; answer.size() < longest;) {
        const int left_ms = static_cast<int>(1000 * seconds_between(Clock::now(), deadline));
        if (left_ms <= 0 || poll(&wanted, 1, left_ms) <= 0)
            return failure(formatted("no answer in {} s", patience_seconds));
        const ssize_t got = recv(line->get(), buffer.data(), buffer.size(), 0);
        if (got <= 0) break;
        answer.append(buffer.data(), static_cast<std::size_t>(got));
    }
    return answer;
}

/// The text gives counts only where ranks differ. JSON, from NCCL 2.28.7 on, gives them all.
bool speaks_json(std::string_view report) {
    const auto first = words(report.substr(0, report.find('\n')));
    const auto version = split(first.size() > 2 && first[0] == "NCCL" ? first[2] : "", '.');
    const auto part = [&](std::size_t at) { return at < version.size() ? parse_number(version[at]).value_or(0) : 0; };
    return std::tuple(part(0), part(1), part(2)) >= std::tuple(2, 28, 7);
}

std::string counts_in(std::string_view json) {
    constexpr std::string_view key = "\"collective_counts\"";
    std::multiset<std::string_view> all;
    for (std::size_t at = json.find(key); at != std::string_view::npos; at = json.find(key, at + 1))
        all.insert(json.substr(at, json.find('}', at) - at).substr(0, 1000));
    return join({all.begin(), all.end()}, "");
}

std::set<std::string> own_addresses() {
    std::set<std::string> addresses;
    ifaddrs* list = nullptr;
    if (getifaddrs(&list) != 0) return addresses;
    for (const ifaddrs* one = list; one != nullptr; one = one->ifa_next) {
        std::array<char, INET_ADDRSTRLEN> text{};
        if (one->ifa_addr == nullptr || one->ifa_addr->sa_family != AF_INET) continue;
        inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(one->ifa_addr)->sin_addr, text.data(), text.size());
        addresses.insert(text.data());
    }
    freeifaddrs(list);
    return addresses;
}

}  // namespace

RasClient::RasClient(const LiveJob& job, const WatchedProcesses& processes) {
    const FileTree files;
    const WatchedProcess& first = processes.at(job.ranks.front().process.pid);
    const int port = ras_port(first.variables());
    auto listeners = tcp_sockets(first.pid());
    std::erase_if(listeners, [&](const TcpSocket& one) {
        return !one.listens || one.local.port != port || loopback_for(one.local.address).empty();
    });
    std::set<std::string> own;
    for (const auto& rank : job.ranks) {
        const std::string folder = formatted("/proc/{}/fd/", rank.process.pid);
        for (const auto& name : listeners.empty() ? Strings{} : files.names(folder))
            own.insert(files.link_target(folder + name).value_or(""));
    }
    const auto is_own = [&](const TcpSocket& one) { return own.contains(one.name); };
    const auto network_of = [&](const std::string& pid) {
        return files.link_target("/proc/" + pid + "/ns/net").value_or("");
    };
    if (std::ranges::none_of(listeners, is_own)) {
        if (first.uses_nccl() && first.has_gpu() && job.size > 1)
            why_not_ = formatted("none of these processes listens on its port {}; it needs NCCL 2.24 or later", port);
    } else if (!std::ranges::all_of(listeners, is_own)) {
        why_not_ = formatted("other processes listen on port {} too; give each job its own NCCL_RAS_ADDR", port);
    } else if (network_of(std::to_string(first.pid())) != network_of("self")) {
        why_not_ = "the job has a network of its own; run cuwhy inside its container";
    } else {
        service_ = {loopback_for(listeners.front().local.address), port};
    }
}

void RasClient::ask() {
    if (!service_) return;
    const auto report = ras_answer(*service_, "verbose status\n");
    if (!report || !hang::has_ras_report(*report)) {
        why_not_ =
            formatted("port {}: {}", service_->port, report ? "its answer is no RAS report" : report.error().message);
        service_.reset();
        return;
    }
    reports_ += *report;
    // A rank that does not answer would be waited for again.
    if (!speaks_json(*report) || contains(*report, "TIMEOUT")) return;
    auto counts = counts_in(ras_answer(*service_, "set format json\nverbose status\n").value_or(""));
    if (!counts.empty()) counts_.push_back(std::move(counts));
}

void RasClient::add_answers(LiveJob& job, const std::string& host) const {
    job.why_no_ras = why_not_;
    if (!service_) return;
    hang::add_ras_reports(job.ras, hang::read_ras_reports(reports_, 0));
    const bool has_moved = counts_.size() > 1 && counts_.front() != counts_.back();
    if (has_moved && counts_.front().size() <= counts_.back().size()) job.ras.standstill = Ranks::Standstill::disproved;
    const auto addresses = own_addresses();
    for (auto& [number, rank] : job.ras.ranks) {
        if (addresses.contains(rank.host)) rank.host = host;
    }
}

}  // namespace cuwhy::live
