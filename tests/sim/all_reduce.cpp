// A stand-in for libnccl.so.2, for one process that has all the ranks and adds 64-bit words.
#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "exported.hpp"
#include "machine.hpp"

namespace {

struct Part {
    const std::uint64_t* from;
    std::uint64_t* to;
    std::size_t count;
};

std::vector<Part>& group() {
    static std::vector<Part> parts;
    return parts;
}

}  // namespace

SIM_EXPORT int ncclGetVersion(int* version) {
    *version = 22809;
    return 0;
}

/// It refuses to start if it could reach for a network.
SIM_EXPORT int ncclCommInitAll() {
    const char* interface = std::getenv("NCCL_SOCKET_IFNAME");
    return interface == nullptr || std::string_view(interface) != "=lo" ? 5 : sim::fault("ncclCommInitAll");
}

SIM_EXPORT int ncclGroupStart() {
    group().clear();
    return 0;
}

SIM_EXPORT int ncclAllReduce(const std::uint64_t* from, std::uint64_t* to, std::size_t count, int type, int operation) {
    group().push_back({from, to, count});
    return type == 5 && operation == 0 ? 0 : 4;
}

SIM_EXPORT int ncclGroupEnd() {
    if (const int code = sim::fault("ncclGroupEnd")) return code;
    for (std::size_t at = 0; at < group().front().count; ++at) {
        std::uint64_t sum = 0;
        for (const Part& part : group()) sum += part.from[at];
        for (const Part& part : group()) part.to[at] = sum;
    }
    if (sim::fault("wrong_all_reduce") != 0) ++*group().back().to;
    return 0;
}
