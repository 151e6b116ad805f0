// The faults in the kernel's log that nothing later in it has cleared.
#include <cctype>
#include <cmath>

#include "base/ranges.hpp"
#include "nvidia/xids.hpp"
#include "read/machine/health/health.hpp"
#include "read/machine/kernel_log.hpp"

namespace cuwhy {
namespace {

constexpr std::size_t longest_detail = 200;
constexpr std::size_t most_events = 1024;

/// The first PCI address in `text`, as that of function 0; empty if there is none. Xids leave the function out, and
/// Intel's IOMMU the domain.
std::string address_in(std::string_view text) {
    const auto fits = [&](std::size_t at, std::string_view shape) {
        return std::ranges::equal(text.substr(at, shape.size()), shape, [](char c, char wanted) {
            return wanted == 'x' ? std::isxdigit(static_cast<unsigned char>(c)) != 0 : c == wanted;
        });
    };
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (fits(at, "xxxx:xx:xx")) return lowercase(text.substr(at, 10)) + ".0";
        if (fits(at, "xx:xx.x")) return "0000:" + lowercase(text.substr(at, 5)) + ".0";
    }
    return "";
}

/// Takes the next of the comma-separated parts off `text` if it starts with `key`, and gives the rest of that part.
std::string_view take_part(std::string_view& text, std::string_view key) {
    if (!text.starts_with(key)) return "";
    const auto end = std::min(text.find(','), text.size());
    const auto value = text.substr(key.size(), end - key.size());
    text = trim(text.substr(std::min(end + 1, text.size())));
    return value;
}

/// "NVRM: Xid (PCI:0000:61:00): 31, pid=14962, name=python, Ch 00000008, ...", where pid and name may be missing.
std::optional<XidEvent> parse_xid(std::string_view message) {
    XidEvent xid;
    xid.from_switch = message.starts_with("nvidia-nvswitch") && contains(message, ": SXid (");
    const auto close = message.find("): ");
    if ((!xid.from_switch && !message.starts_with("NVRM: Xid (")) || close == std::string_view::npos)
        return std::nullopt;
    auto rest = message.substr(close + 3);
    xid.address = address_in(message.substr(0, close));
    xid.number = parse_number(take_part(rest, "")).value_or(0);
    xid.pid = parse_number(take_part(rest, "pid="));
    xid.process = take_part(rest, "name=");
    if (xid.process == "<unknown>") xid.process.clear();
    xid.detail = rest.substr(0, longest_detail);
    return xid.address.empty() || xid.number <= 0 ? std::nullopt : std::optional(xid);
}

std::optional<XidEvent> parse_loss(std::string_view message) {
    const bool is_about_gpu = message.starts_with("NVRM: GPU ") || message.starts_with("NVRM: The NVIDIA GPU ");
    if (!is_about_gpu || !contains(message, "fallen off the bus")) return std::nullopt;
    XidEvent xid;
    xid.address = address_in(message);
    xid.number = nvidia::xid_off_the_bus;
    xid.count = 0;  // the same loss is usually logged as an Xid too
    xid.detail = "GPU has fallen off the bus.";
    return xid.address.empty() ? std::nullopt : std::optional(xid);
}

void add_xid(FaultLog& log, XidEvent xid) {
    // A switch adds lines of data to each error, and a fatal error must not be replaced by a later mild one.
    const bool is_graded = xid.from_switch || nvidia::find_xid(xid.number).kind == nvidia::XidKind::nvlink_graded;
    if (xid.from_switch && !xid.detail.starts_with("Fatal") && !xid.detail.starts_with("Non-fatal")) return;
    const auto is_same = [&](const XidEvent& other) {
        return other.number == xid.number && other.address == xid.address &&
               (!is_graded || contains(other.detail, "Fatal") == contains(xid.detail, "Fatal"));
    };
    if (const XidEvent* earlier = find_first(log.xids, is_same)) {
        xid.count += earlier->count;
        // Of the several lines of one fault, only some name the process.
        if (!xid.pid && earlier->age_seconds.value_or(0) - xid.age_seconds.value_or(0) <= 1) {
            xid.pid = earlier->pid;
            xid.process = earlier->process;
        }
        std::erase_if(log.xids, is_same);
    }
    if (log.xids.size() < most_events) log.xids.push_back(std::move(xid));
}

void add_iommu_fault(FaultLog& log, std::string_view message) {
    const bool on_amd = message.starts_with("nvidia ") && contains(message, "IO_PAGE_FAULT");
    const bool on_intel = message.starts_with("DMAR: [DMA") && contains(message, "Request device [");
    if (!on_amd && !on_intel) return;
    const std::string address = address_in(message);
    if (log.iommu_faults.size() < most_events &&
        std::ranges::count(log.iommu_faults, address, &IommuFault::address) == 0)
        log.iommu_faults.push_back({address, std::string(message.substr(0, longest_detail))});
}

void forget_gpu(FaultLog& log, const std::string& address) {
    std::erase_if(log.xids, [&](const XidEvent& xid) { return xid.address == address; });
}

}  // namespace

Fact<FaultLog> collect_fault_log(const FileTree& tree, std::optional<double> uptime) {
    FaultLog log;
    const auto read = read_kernel_log(tree, [&](double time, std::string_view message) {
        auto xid = parse_xid(message);
        if (!xid) xid = parse_loss(message);
        if (message.starts_with("NVRM: loading NVIDIA UNIX")) {
            log = {};
        } else if (message.starts_with("NVRM: GPU at PCI:") && contains(message, ": GPU-")) {
            forget_gpu(log, address_in(message));  // said once after each start of the GPU, before its first Xid
        } else if (xid && xid->number == nvidia::xid_advice && nvidia::recovery_in(xid->detail) == 0U) {
            forget_gpu(log, xid->address);
        } else if (xid) {
            if (uptime) xid->age_seconds = std::max(0.0, std::round(*uptime - time));
            add_xid(log, std::move(*xid));
        } else {
            add_iommu_fault(log, message);
        }
    });
    if (!read) return failure(read.error());
    return log;
}

}  // namespace cuwhy
