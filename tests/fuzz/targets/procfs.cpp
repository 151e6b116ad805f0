// The input is a list of files, each a line `--- PATH` and its text. Those that the collectors know make up a machine.
#include <filesystem>
#include <fstream>

#include "base/process_status.hpp"
#include "diagnose/check.hpp"
#include "fuzz.hpp"
#include "read/machine/cgroup.hpp"
#include "read/machine/gres.hpp"
#include "read/machine/health/health.hpp"
#include "read/machine/kernel.hpp"
#include "read/machine/kernel_log.hpp"
#include "read/machine/place.hpp"

namespace cuwhy {
namespace {

constexpr std::array known_files{"/dev/kmsg",
                                 "/etc/os-release",
                                 "/proc/cpuinfo",
                                 "/proc/devices",
                                 "/proc/driver/nvidia/gpus/0000:1a:00.0/information",
                                 "/proc/driver/nvidia/version",
                                 "/proc/net/dev",
                                 "/proc/sys/kernel/osrelease",
                                 "/proc/uptime",
                                 "/proc/version",
                                 "/sys/bus/pci/devices/0000:1a:00.0/class",
                                 "/sys/bus/pci/devices/0000:1a:00.0/config",
                                 "/sys/bus/pci/devices/0000:1a:00.0/device",
                                 "/sys/bus/pci/devices/0000:1a:00.0/vendor"};

std::string_view file_in(std::string_view bytes, const std::string& path) {
    const std::string heading = "--- " + path + "\n";
    const auto start = bytes.find(heading);
    if (start == std::string_view::npos) return "";
    bytes.remove_prefix(start + heading.size());
    return bytes.substr(0, bytes.find("--- /"));
}

}  // namespace

void fuzz::feed(std::string_view bytes) {
    std::ignore = parse_process_status(file_in(bytes, "/proc/self/stat"));
    std::ignore = read_membership(file_in(bytes, "/proc/self/cgroup"));
    const auto read = [&](const std::string& path) -> Result<std::string> { return std::string(file_in(bytes, path)); };
    std::ignore = read_slurm_numbering(read, "/etc/slurm/slurm.conf", "gpu017");

    const auto root = std::filesystem::absolute("procfs-root");
    for (const std::string name : known_files) {
        const auto path = root / name.substr(1);
        std::filesystem::create_directories(path.parent_path());
        std::ofstream(path) << file_in(bytes, name);
    }
    const FileTree tree(root);
    Machine machine;
    machine.place = collect_place(tree, {});
    machine.kernel = collect_kernel(tree, machine.place);
    machine.kernel.log = collect_kernel_log(tree);
    machine.health = collect_health(tree, machine, elf::LoaderSearch(tree, {}));
    render(diagnose_machine(machine, {}));
}

}  // namespace cuwhy
