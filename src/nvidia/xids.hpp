#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

/// The numbers under which the driver logs a GPU's errors. Both the log patterns and the health rules read this.
namespace cuwhy::nvidia {

enum class XidKind : std::uint8_t {
    bad_access,
    channel_stopped,
    bad_command,
    watchdog,
    bus,
    ecc,
    remap_pending,
    remap_failed,
    firmware,
    nvlink,
    nvlink_graded,  ///< the line says Fatal or Nonfatal
    stopped,
    advice,           ///< the line names the recovery action
    follower,         ///< only ever a result of something else
    context_timeout,  ///< a program can cause it too
    wear,             ///< the GPU carries on, but its vendor should hear of it
    other,
    unknown,
};

enum class XidRemedy : std::uint8_t { none, rerun, reset, reboot, replace };

struct Xid {
    int number;
    XidKind kind;
    XidRemedy remedy;
    std::string_view meaning;
};

constexpr int xid_off_the_bus = 79;
constexpr int xid_contained_ecc = 94;
constexpr int xid_advice = 154;

/// A number that is not in the table is of kind `unknown`.
Xid find_xid(int number);
/// The recovery action in Xid 154's "changed from 0x0 (None) to 0x1 (PF FLR)".
std::optional<unsigned> recovery_in(std::string_view line);

}  // namespace cuwhy::nvidia
