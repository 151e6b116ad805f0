#include "read/inspect/sockets.hpp"

#include <arpa/inet.h>

#include <array>

#include "base/file_tree.hpp"
#include "base/format.hpp"

namespace cuwhy::live {
namespace {

/// The address is printed as words of 32 bits, in this machine's order of bytes.
TcpSocket::End parse_end(std::string_view text) {
    const std::string_view digits = text.substr(0, text.find(':'));
    std::array<std::uint32_t, 4> parts{};
    for (std::size_t at = 0; at < parts.size() && 8 * at < digits.size(); ++at)
        parts.at(at) = parse_number<std::uint32_t>(digits.substr(8 * at, 8), 16).value_or(0);
    std::array<char, INET6_ADDRSTRLEN> address{};
    inet_ntop(digits.size() == 8 ? AF_INET : AF_INET6, parts.data(), address.data(), address.size());
    return {address.data(), parse_number(text.substr(text.find(':') + 1), 16).value_or(0)};
}

}  // namespace

std::vector<TcpSocket> tcp_sockets(int pid) {
    std::vector<TcpSocket> sockets;
    for (const std::string_view table : {"tcp", "tcp6"}) {
        const std::string text = FileTree().read(formatted("/proc/{}/net/{}", pid, table)).value_or("");
        for (const auto line : split(text, '\n')) {
            const auto cells = words(line);
            if (cells.size() < 10 || cells[0] == "sl") continue;
            sockets.push_back(
                {parse_end(cells[1]), parse_end(cells[2]), cells[3] == "0A", formatted("socket:[{}]", cells[9])});
        }
    }
    return sockets;
}

}  // namespace cuwhy::live
