#pragma once

#include <string>
#include <vector>

namespace cuwhy::live {

/// A line of /proc/net/tcp or tcp6.
struct TcpSocket {
    struct End {
        std::string address;
        int port = 0;
    };

    End local;
    End remote;
    bool listens = false;
    std::string name;  ///< as a descriptor's link has it: socket:[123]
};

/// All those in that process's network namespace.
std::vector<TcpSocket> tcp_sockets(int pid);

}  // namespace cuwhy::live
