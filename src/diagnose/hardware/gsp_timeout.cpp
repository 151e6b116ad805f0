#include "diagnose/causes.hpp"
#include "diagnose/hardware/faults.hpp"

namespace cuwhy {
namespace {

Findings rule(const Hardware& hardware) {
    return judge_cards(hardware, causes::gsp_timeout.id, nullptr);
}

}  // namespace

constexpr Cause causes::gsp_timeout{
    .id = "gsp-timeout",
    .title = "A GPU's firmware has crashed or stopped answering",
    .symptoms = "Xid 119 or 120, and `nvidia-smi` hangs.",
    .explanation =
        "The driver works through a processor on the GPU, the GSP. The process named in the Xid was only the caller.",
    .remedy =
        "Reset the GPU or reboot, and update the driver. With the proprietary module, `NVreg_EnableGpuFirmware=0` "
        "avoids the GSP.",
    .quiet_when = "The GPU had already fallen off the bus, or has been reset since.",
    .explains =
        "gpu-reset-required illegal-memory-access launch-timeout "
        "driver-unresponsive cuda-error-unexplained",
    .on_hardware = rule,
};

}  // namespace cuwhy
