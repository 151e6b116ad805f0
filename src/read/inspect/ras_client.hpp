#pragma once

#include "read/inspect/job_finder.hpp"
#include "read/inspect/sockets.hpp"

namespace cuwhy::live {

/// Asks the RAS service of one job's NCCL, at the start of a watch and at its end.
class RasClient {
public:
    /// It will connect only to a loopback port on which those ranks, and no other process, listen.
    RasClient(const LiveJob& job, const WatchedProcesses& processes);

    void ask();
    /// Its processes on this machine get the name `host`.
    void add_answers(LiveJob& job, const std::string& host) const;

private:
    std::optional<TcpSocket::End> service_;
    std::string why_not_;
    std::string reports_;
    Strings counts_;  ///< of all ranks' collectives, from each answer
};

}  // namespace cuwhy::live
