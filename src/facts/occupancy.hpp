#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "facts/machine.hpp"

/// Who holds each GPU: NVML's lists joined with the scan of /proc. Pure; the results point into the machine.
namespace cuwhy {

enum class HolderState : std::uint8_t { orphan, active, worker, service, monitor };
std::string_view name_of(HolderState state);

struct Holder {
    const Process* process;
    HolderState state;
    std::optional<std::uint64_t> bytes{};
    int owner = 0;           ///< for a worker, the process whose context it shares
    std::string instance{};  ///< the UUID of its MIG instance
    std::string doubt{};     ///< why its state is not certain, such as that it might be an orphan
};

/// The answer to "whose is this memory?".
enum class Remainder : std::uint8_t {
    none,       ///< living processes account for it, or it cannot be counted
    releasing,  ///< it is on its way back
    held,       ///< by the orphans among the holders
    unseen,     ///< its holder, if any, cannot be seen from here
    leaked,     ///< every process was examined, and none holds it
};

struct Occupancy {
    const NvmlGpu* gpu = nullptr;
    std::vector<Holder> holders;
    std::vector<int> dead_creators;  ///< pids that NVML still lists
    std::uint64_t unaccounted = 0;   ///< bytes that no living, listed process accounts for
    Remainder remainder = Remainder::none;
    std::string unseen_because;

    [[nodiscard]] std::vector<const Holder*> in_state(HolderState state) const;
};

/// What a healthy GPU uses beyond the bytes that its processes account for, such as page tables. More can hide behind
/// a display, or where the driver's reserve is not told apart.
std::uint64_t memory_allowance(std::uint64_t accounted, bool may_hide_more, std::size_t mig_instances);
/// Whether the GPU has a context, or more memory in use than an idle one does.
bool is_in_use(const NvmlGpu& gpu);
/// One for each GPU that NVML could open.
std::vector<Occupancy> occupancies(const Machine& machine);

}  // namespace cuwhy
