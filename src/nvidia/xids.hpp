#pragma once

#include <cstdint>
#include <span>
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
    advice,    ///< the line names the recovery action
    follower,  ///< only ever a result of something else
    other,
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

std::span<const Xid> known_xids();
/// A number that is not in the table is of kind `other`, and asks only for a rerun.
Xid find_xid(int number);

}  // namespace cuwhy::nvidia
