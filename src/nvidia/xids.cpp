#include "nvidia/xids.hpp"

#include <algorithm>
#include <array>

#include "base/ranges.hpp"
#include "base/text.hpp"

namespace cuwhy::nvidia {
namespace {

using enum XidKind;
using enum XidRemedy;

/// The remedies follow NVIDIA's catalogue. It gives none from 162 up, where they follow from the driver's nverror.h.
constexpr auto xid_table = std::to_array<Xid>({
    {8, watchdog, rerun, "work ran past the time limit"},
    {11, bad_command, rerun, "a bad command"},
    {13, bad_access, rerun, "an exception in a kernel"},
    {25, bad_command, rerun, "a bad command"},
    {31, bad_access, rerun, "a bad memory access"},
    {32, bad_command, rerun, "a bad command"},
    {37, other, rerun, "an error in its firmware"},
    {38, other, rerun, "an error in its firmware"},
    {43, channel_stopped, rerun, "a fault that stopped its work"},
    {44, other, rerun, "a fault during a context switch"},
    {45, follower, none, "work was torn down"},
    {46, stopped, reset, "it stopped working"},
    {48, ecc, reset, "an uncorrectable memory error"},
    {54, other, reboot, "a power cable is not connected"},
    {61, stopped, reset, "a microcontroller halted"},
    {62, stopped, reset, "a microcontroller halted"},
    {63, remap_pending, reset, "bad memory was marked for retirement"},
    {64, remap_failed, reset, "bad memory could not be retired"},
    {66, other, rerun, "a bad access by the driver"},
    {67, other, rerun, "a bad access by the driver"},
    {69, bad_command, rerun, "a bad command"},
    {74, nvlink, reset, "an NVLink failure"},
    {78, other, rerun, "a vGPU could not start: the drivers of guest and host may not match"},
    {79, bus, reboot, "it fell off the PCIe bus"},
    {80, bad_command, rerun, "a bad command"},
    {92, other, none, "many corrected memory errors"},
    {93, other, none, "the InfoROM is wearing"},
    {94, ecc, rerun, "a memory error that was confined to one program"},
    {95, ecc, reset, "a memory error that was not confined"},
    {106, other, none, "a test message"},
    {107, other, none, "a test message"},
    {108, other, none, "information only"},
    {109, context_timeout, reset, "a context switch timed out"},
    {110, stopped, reset, "a security fault"},
    {119, firmware, reset, "its firmware (GSP) stopped answering"},
    {120, firmware, reset, "its firmware (GSP) crashed"},
    {121, other, none, "information only"},
    {136, nvlink, reset, "an NVLink failure"},
    {137, other, none, "information only"},
    {140, ecc, reset, "a memory error that was not confined"},
    {141, other, none, "information only"},
    {142, wear, rerun, "an error in a video encoder"},
    {143, stopped, reset, "it failed to start"},
    {144, nvlink_graded, reset, "an NVLink error"},
    {145, nvlink_graded, reset, "an NVLink error"},
    {146, nvlink_graded, reset, "an NVLink error"},
    {147, nvlink_graded, reset, "an NVLink error"},
    {148, nvlink_graded, reset, "an NVLink error"},
    {149, nvlink_graded, reset, "an NVLink error"},
    {150, nvlink_graded, reset, "an NVLink error"},
    {151, other, reboot, "a key rotation failed"},
    {152, other, none, "information only"},
    {153, other, none, "information only"},
    {154, advice, reset, "the driver asked for a recovery"},
    {155, nvlink, reset, "an NVLink failure"},
    {156, stopped, reset, "a part of it was retired"},
    {157, wear, rerun, "a faulty part of it had no spare to take its place"},
    {158, stopped, reset, "a fatal timeout"},
    {159, stopped, reset, "an error on its link to the CPU"},
    {160, other, none, "information only"},
    {161, other, none, "information only"},
    {162, other, none, "information only"},
    {163, other, none, "information only"},
    {164, other, none, "information only"},
    {165, other, none, "information only"},
    {166, wear, rerun, "an NVLink carried traffic before its encryption was set up"},
    {167, stopped, reset, "a fatal PCIe timeout"},
    {168, wear, rerun, "errors have reduced its usable memory"},
    {169, stopped, reset, "its security processor (SEC2) halted"},
    {170, wear, rerun, "an error on an encrypted NVLink"},
    {171, ecc, reset, "an uncorrectable memory error"},
    {172, ecc, reset, "an uncorrectable memory error"},
    {173, stopped, reset, "its link to the CPU (C2C) failed"},
    {174, follower, none, "a process was ended"},
    {175, stopped, reset, "its memory subsystem failed"},
    {176, wear, rerun, "many corrected PCIe errors"},
});

/// Each engine has a number of its own. Its error stops only the program that used it.
constexpr auto copy_engines =
    std::to_array({39, 40, 41, 70, 71, 72, 75, 76, 77, 85, 126, 127, 128, 129, 130, 131, 132, 133, 134, 135});
constexpr auto video_engines = std::to_array({20, 21, 22, 27, 28, 29, 33, 34, 35, 36,  42,  47,  60,  65,  68,  73, 82,
                                              83, 84, 86, 88, 89, 96, 97, 98, 99, 100, 101, 102, 103, 104, 105, 139});
constexpr auto display_engines = std::to_array({16, 19, 56});

}  // namespace

Xid find_xid(int number) {
    const auto* found = std::ranges::find(xid_table, number, &Xid::number);
    if (found != xid_table.end()) return *found;
    if (holds(copy_engines, number)) return {number, other, rerun, "an error in a copy engine"};
    if (holds(video_engines, number)) return {number, other, rerun, "an error in a video or image engine"};
    if (holds(display_engines, number)) return {number, other, rerun, "an error in the display engine"};
    return {number, unknown, rerun, "an error that this cuwhy does not know"};
}

std::optional<unsigned> recovery_in(std::string_view line) {
    constexpr std::string_view mark = " to 0x";
    const auto at = line.rfind(mark);
    if (at == std::string_view::npos) return std::nullopt;
    line.remove_prefix(at + mark.size());
    return parse_number<unsigned>(line.substr(0, line.find(' ')), 16);
}

}  // namespace cuwhy::nvidia
