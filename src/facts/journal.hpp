#pragma once

#include <deque>

#include "facts/trace.hpp"

/// What one traced process has asked of NCCL, and how far its GPU has come with it.
namespace cuwhy {

struct Communicator {
    std::uint64_t id = 0;  ///< the same on all of its ranks
    int size = 0;
    int rank = 0;  ///< within it, as peers and roots are
    bool is_closed = false;
    std::int64_t entered = 0;
    std::map<std::pair<int, Operation>, std::int64_t> transfers{};
};

struct NcclCall {
    std::size_t communicator = 0;
    Operation operation = Operation::unknown;
    std::int64_t sequence = 0;  ///< 0 for a send or a receive
    std::int64_t elements = 0;
    std::size_t type = 0;   ///< an ncclDataType_t
    int peer = -1;          ///< or root
    std::size_t place = 0;  ///< in the journal's places, from 1
    double time = 0;
};

struct Journal {
    int pid = 0;
    std::optional<int> rank;
    bool is_running = true;
    std::vector<Communicator> communicators;
    std::deque<NcclCall> calls;  ///< the latest
    std::vector<Stack> places;

    bool shows_gpu = false;            ///< else nothing that follows is known
    std::vector<NcclCall> unfinished;  ///< the oldest calls that are, which were launched as one
    bool gpu_has_started = false;      ///< on those
    /// The launch that the GPU has reached, if it is not NCCL's. It stands for `times` launches, and is their last.
    std::optional<SuspectLaunch> running;
};

using Journals = std::vector<const Journal*>;

}  // namespace cuwhy
