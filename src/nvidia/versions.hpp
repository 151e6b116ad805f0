#pragma once

#include <optional>
#include <string>
#include <string_view>

/// A CUDA version is the driver's integer: 1000 x major + 10 x minor.
namespace cuwhy::nvidia {

/// Whether this has the shape of a driver release: 580.65.06 or 384.81, but not the 1.1 of WSL and Tegra.
bool is_driver_version(std::string_view text);
/// 580 for 580.65.06; 0 if it is no driver version.
int driver_branch(std::string_view version);

/// From "12.4" or "12.4.1".
std::optional<int> parse_cuda_version(std::string_view text);
std::string describe_cuda_version(int version);
constexpr int cuda_major(int version) {
    return version / 1000;
}

/// The newest CUDA of a driver branch; nothing for a branch outside the table.
std::optional<int> cuda_of_branch(int branch);
/// The oldest branch that can run programs built with this CUDA; nothing for a CUDA outside the table.
std::optional<int> oldest_branch_for(int cuda_version);
/// From CUDA 11 on, any driver of the same major version will do.
bool driver_can_run(int driver_cuda, int program_cuda);

/// Which kernel module a GPU accepts, going by its PCI device id.
bool needs_proprietary_module(unsigned device_id);
bool needs_open_module(unsigned device_id);

}  // namespace cuwhy::nvidia
