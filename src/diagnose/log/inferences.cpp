#include "diagnose/log/inferences.hpp"

#include <algorithm>
#include <array>

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "diagnose/log/quotes.hpp"
#include "diagnose/log/smi_table.hpp"

namespace cuwhy {
namespace {

void add(Log& log, const std::string& sign, Mention line, Weight weight = Weight::clue, std::string summary = "") {
    line.weight = weight;
    line.summary = std::move(summary);
    Mentions& mentions = log.signs[sign];
    mentions.kept.push_back(std::move(line));
    ++mentions.count;
}

void erase_lines(Log& log, const std::string& sign, std::string_view saying) {
    auto& lines = log.signs[sign].kept;
    std::erase_if(lines, [&](const Mention& line) { return contains(line.text, saying); });
    if (lines.empty()) log.signs.erase(sign);
}

/// Some programs try one way after another, and log each failure.
void drop_what_passed(Log& log) {
    constexpr auto recoveries = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"tensorflow-has-gpu", "no-driver"},
        {"ollama-has-gpu", "cuda-35 wrong-class library-missing driver-too-old"},
        {"nccl-ready", "nccl-retry"},
    });
    for (const auto& [success, failures] : recoveries) {
        if (log.all(success).empty()) continue;
        const Origin worked = log.all(success).back().origin;
        std::erase_if(log.signs, [&, signs = words(failures)](const auto& entry) {
            const auto came_before = [&](const Mention& line) {
                return line.origin.file == worked.file && line.origin.before(worked);
            };
            return holds(signs, entry.first) && std::ranges::all_of(entry.second.kept, came_before);
        });
    }
}

void read_driver(Log& log) {
    if (driver_is_new_enough(log)) add(log, "new-enough", *log.first("driver"));
    const auto lacks_libcuda = [](const Mention& banner) { return banner.value(1) == "N/A"; };
    if (const Mention* banner = find_first(log.all("smi-banner"), lacks_libcuda))
        add(log, "no-libcuda-in-smi", *banner);
    if (log.first("mig-enabled") != nullptr && log.first("mig-device") == nullptr)
        add(log, "mig-unused", *log.first("mig-enabled"));
    // ffmpeg names a minimum driver when the library is simply absent, too.
    if (log.first("codec-missing") != nullptr) erase_lines(log, "driver-too-old", "driver for nvenc");
    // nvidia-uvm cannot load without the module that it depends on.
    if (log.first("smi-no-driver") != nullptr) log.signs.erase("uvm-unavailable");
    // modprobe's "No such device" only repeats that the driver found none.
    if (log.first("no-gpu") != nullptr) erase_lines(log, "driver-not-loaded", "No such device");
}

/// A libcuda.so.1 that links to another release than the kernel module's, beside an error that this would give.
void read_versions(Log& log) {
    const Mention* module = log.first("module-version");
    if (module == nullptr || log.any("cuda-803 cuda-804 cuda-100") == nullptr || log.first("compat-on-path") != nullptr)
        return;
    for (const auto& link : log.all("libcuda-target")) {
        if (link.value(0) != module->value(0))
            add(log, "driver-version-mismatch", link, Weight::suggests,
                formatted("libcuda is {}, but the loaded kernel module is {}", link.value(0), module->value(0)));
    }
}

/// Older drivers refuse a context on a taken exclusive GPU as an "invalid device".
void read_exclusive_refusal(Log& log) {
    const Mention* refusal = log.first("context-refused");
    const auto is_exclusive = [](const Mention& row) { return row.value(3) != "Default"; };
    if (refusal == nullptr ||
        (log.first("q-exclusive") == nullptr && std::ranges::none_of(log.all("smi-memory"), is_exclusive)))
        return;
    add(log, "gpu-exclusive-busy", *refusal, Weight::suggests,
        "the GPU is in exclusive mode, and another process has it");
    log.signs.erase("cuda-101");
}

void read_pci(Log& log) {
    const auto& devices = log.all("pci-device");
    const auto is_nvidias = [](const Mention& device) { return device.value(1) == "NVIDIA"; };
    const Mention* display =
        find_first(devices, [](const Mention& device) { return contains(device.value(0), "VGA"); });
    if (display != nullptr && std::ranges::none_of(devices, is_nvidias) && log.first("driver") == nullptr)
        add(log, "no-nvidia-on-bus", *display);
    const Mention* search = log.first("pci-search");
    if (search != nullptr && log.any("pci-nvidia driver") == nullptr) add(log, "no-nvidia-on-bus", *search);
    for (const auto& link : log.all("pci-narrow")) {
        const Mention* device = last_before(devices, link);
        if (device != nullptr && is_nvidias(*device))
            add(log, "pcie-degraded", link, Weight::warns, "a GPU's PCIe link is down to x" + link.value(0));
    }
    for (const auto& fault : log.all("iommu-fault")) {
        const auto is_its = [&](const Mention& gpu) { return lowercase(gpu.value(0)) == fault.value(0); };
        if (std::ranges::any_of(log.all("gpu-address"), is_its))
            add(log, "p2p-blocked", fault, Weight::suggests,
                "the IOMMU blocks a GPU's direct access to another device");
    }
}

void read_csv_widths(Log& log) {
    for (const auto& width : log.all("csv-width")) {
        const auto in_its_row = [&](const Mention& other) {
            return other.origin.file == width.origin.file && other.origin.line == width.origin.line;
        };
        const Mention* widest = find_first(
            log.all("csv-width"), [&](const Mention& other) { return in_its_row(other) && other.value(0) == "max"; });
        if (widest == nullptr || parse_number(width.value(1)) >= parse_number(widest->value(1)) ||
            std::ranges::none_of(log.all("q-busy"), in_its_row))
            continue;
        add(log, "pcie-degraded", width, Weight::warns,
            formatted("a GPU's PCIe link has {} of its {} lanes", width.value(1), widest->value(1)));
    }
}

/// Older drivers list uncorrectable errors under "Double Bit", once for this boot and once for all time.
void read_double_bit_errors(Log& log) {
    for (const Mention* count : values_under(log, "Volatile")) {
        if (count->value(0) == "Device Memory" && count->value(1) != "0")
            add(log, "ecc-uncorrectable", *count, Weight::shows,
                "a GPU's memory has had uncorrectable errors since the driver was loaded");
    }
}

void read_collectives(Log& log) {
    const auto& waits = log.all("collective");
    for (const auto& wait : waits) {
        const Mention* other = find_first(waits, [&](const Mention& one) {
            return one.value(0) == wait.value(0) && one.value(1) != wait.value(1) &&
                   one.origin.rank != wait.origin.rank;
        });
        if (other == nullptr || log.any("exception killed segfault rank-died") != nullptr) continue;
        add(log, "rank-stalled", *other, Weight::suggests,
            formatted("the ranks took different paths: collective {} is {} on one and {} on another", wait.value(0),
                      wait.value(1), other->value(1)));
        return;
    }
}

void read_bus_error(Log& log) {
    if (log.first("bus-error") != nullptr && log.first("shm-small") != nullptr)
        add(log, "shm-too-small", *log.first("shm-small"), Weight::suggests,
            "a process died of a bus error, and /dev/shm is small or full");
}

/// A job that was given no GPU has an empty CUDA_VISIBLE_DEVICES through no fault of its own.
void read_allocation(Log& log) {
    const Mention* none = log.first("slurm-no-gpu");
    if (none != nullptr && log.any(no_device_signs) != nullptr && log.first("slurm-has-gpu") == nullptr)
        add(log, "slurm-gpu-not-allocated", *none, Weight::suggests, "Slurm gave this job no GPU");
}

/// An interrupt that ended a program which had printed nothing since NCCL connected its GPUs.
void read_silent_hang(Log& log) {
    constexpr std::uint64_t nearby_lines = 4;
    const Mention* interrupt = log.first("interrupted");
    if (interrupt == nullptr || log.first("nccl-p2p") == nullptr || log.all("nccl-ready").empty()) return;
    const Origin& ready = log.all("nccl-ready").back().origin;
    if (ready.file == interrupt->origin.file && ready.line < interrupt->origin.line &&
        interrupt->origin.line - ready.line <= nearby_lines)
        add(log, "hung-after-nccl-init", *interrupt);
}

}  // namespace

Log with_inferences(Log log) {
    for (const auto infer :
         {drop_what_passed, read_driver, read_versions, read_exclusive_refusal, read_pci, read_csv_widths,
          read_double_bit_errors, read_collectives, read_bus_error, read_allocation, read_silent_hang})
        infer(log);
    return log;
}

}  // namespace cuwhy
