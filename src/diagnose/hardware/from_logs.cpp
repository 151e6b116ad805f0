// Faults of the hardware, as kernel logs and nvidia-smi show them.
#include "base/format.hpp"
#include "diagnose/causes.hpp"
#include "diagnose/log/quotes.hpp"
#include "diagnose/log/smi_table.hpp"

namespace cuwhy {
namespace {

Findings volatile_ecc_errors(const Log& log) {
    for (const Mention* count : values_under(log, "Volatile")) {
        if (!contains(count->value(0), "Uncorrectable") || count->value(1) == "0") continue;
        return {finding_at(log, *count, Confidence::confirmed,
                           "a GPU's memory has had uncorrectable errors since the driver was loaded")};
    }
    return {};
}

Findings narrow_link(const Log& log) {
    const Mention* widest = nullptr;
    for (const Mention* width : values_under(log, "Link Width")) {
        if (width->value(0) == "Max") widest = width;
        if (widest == nullptr || parse_number(width->value(1)) >= parse_number(widest->value(1)) ||
            log.first("q-busy") == nullptr)
            continue;
        Finding finding =
            finding_at(log, *width, Confidence::likely,
                       formatted("a GPU's PCIe link has {} of its {} lanes", width->value(1), widest->value(1)));
        finding.severity = Severity::warning;
        return {finding};
    }
    return {};
}

}  // namespace

constexpr Cause causes::gpu_fallen_off_bus{
    .id = "gpu-fallen-off-bus",
    .title = "A GPU has dropped off the PCIe bus",
    .symptoms = "Xid 79, \"GPU is lost\", or \"Unable to determine the device handle\".",
    .explanation = "The GPU stopped answering, from lack of power, heat, bad seating or a defect.",
    .remedy = "Reboot. If it happens again, check power, cooling and seating, then replace the card.",
    .quiet_when = "The PCIe errors are another device's.",
    .explains = "gsp-timeout gpu-reset-required pcie-degraded driver-not-loaded illegal-memory-access launch-timeout",
};

constexpr Cause causes::row_remap_failure{
    .id = "row-remap-failure",
    .title = "A GPU cannot retire its bad memory",
    .symptoms = "Xid 64, or \"Remapping Failure Occurred: Yes\".",
    .explanation = "The spare rows are used up, or the record could not be written.",
    .remedy = "Take the GPU out of use and have it replaced.",
    .quiet_when = "Rows were remapped successfully.",
    .explains = "ecc-uncorrectable gpu-reset-required illegal-memory-access launch-timeout",
};

constexpr Cause causes::ecc_uncorrectable{
    .id = "ecc-uncorrectable",
    .title = "A GPU's memory had an uncorrectable error",
    .symptoms = "Error 214, or Xid 48, 94 or 95.",
    .explanation = "The data was lost, and the program that used it was stopped.",
    .remedy = "Reset the GPU, which retires the bad memory, and rerun. Replace it if the errors return.",
    .quiet_when = "The errors were corrected, are only in the lifetime count, or are the host's.",
    .explains = "gpu-reset-required illegal-memory-access launch-timeout",
    .on_log = volatile_ecc_errors,
};

constexpr Cause causes::gsp_timeout{
    .id = "gsp-timeout",
    .title = "A GPU's firmware has crashed or stopped answering",
    .symptoms = "Xid 119 or 120, and `nvidia-smi` hangs.",
    .explanation =
        "The driver works through a processor on the GPU, the GSP. The process named in the Xid was only the caller.",
    .remedy =
        "Reset the GPU or reboot, and update the driver. With the proprietary module, `NVreg_EnableGpuFirmware=0` "
        "avoids the GSP.",
    .quiet_when = "The GPU had already fallen off the bus.",
    .explains = "gpu-reset-required illegal-memory-access launch-timeout",
};

constexpr Cause causes::nvlink_error{
    .id = "nvlink-error",
    .title = "An NVLink or NVSwitch has failed",
    .symptoms = "Error 220, Xid 74 or 144 to 150, or a fatal SXid.",
    .explanation = "A link between GPUs lost data.",
    .remedy = "Reset the node's GPUs and switches, or reboot. If it returns, have the board or bridge serviced.",
    .quiet_when = "An SXid is non-fatal. A non-fatal Xid is a warning.",
    .explains = "gpu-reset-required illegal-memory-access launch-timeout",
};

constexpr Cause causes::gpu_reset_required{
    .id = "gpu-reset-required",
    .title = "A GPU needs a reset",
    .symptoms = "Xid 154, \"GPU requires reset\", or error 46 on a GPU that nobody uses.",
    .explanation = "After certain faults the driver refuses new work on the GPU.",
    .remedy = "Stop its processes and run `nvidia-smi --gpu-reset`, or reboot.",
    .quiet_when = "The recovery action is None.",
    .explains = "illegal-memory-access launch-timeout",
};

constexpr Cause causes::gpu_throttled{
    .id = "gpu-throttled",
    .title = "A GPU is slowing itself down",
    .symptoms = "Slow steps, with a thermal or power-brake slowdown active in `nvidia-smi -q`.",
    .explanation = "It is too hot, or the power supply asked it to draw less.",
    .remedy = "Check the fans, the airflow and the power supplies.",
    .quiet_when = "The reason is idleness or the ordinary power cap.",
};

constexpr Cause causes::pcie_degraded{
    .id = "pcie-degraded",
    .title = "A GPU's PCIe link is narrow or has errors",
    .symptoms = "Slow transfers, a link narrower than its maximum, or PCIe bus errors.",
    .explanation = "The card is badly seated, or a riser or slot is at fault.",
    .remedy = "Reseat the card and its riser, or try another slot.",
    .quiet_when = "The GPU is idle, when links narrow and slow down to save power.",
    .on_log = narrow_link,
};

}  // namespace cuwhy
