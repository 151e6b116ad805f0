#pragma once

#include <optional>
#include <string_view>

/// Which GPU code runs where. An architecture is 10 x major + minor, and so is a PTX version.
namespace cuwhy::nvidia {

/// `suffix` is "a", "f" or empty.
bool code_runs_on(bool is_ptx, int arch, std::string_view suffix, int gpu);
/// A Jetson's GPU, for which machine code that was built for a card is not promised to work before CUDA 13.2.
bool needs_own_code(int gpu, int cuda);
/// The newest PTX that a driver of this CUDA version compiles.
int newest_ptx(int cuda);
/// The first CUDA version with this PTX.
int first_cuda_with_ptx(int ptx_version);
int first_cuda_for(int gpu);
/// The newest major version that still builds for this GPU; nothing while all do.
std::optional<int> last_cuda_major_for(int gpu);
/// From "sm_90", "90", "9.0" or "compute_90".
std::optional<int> parse_arch(std::string_view text);

/// Whether a file of this name comes with the driver, and not with a toolkit or a package.
bool is_driver_library(std::string_view name);
/// Whether it is one of the toolkit's libraries, or cuDNN, NCCL and their like.
bool is_cuda_library(std::string_view name);
/// The wheel that has this library, without its -cuNN; empty if none is known.
std::string_view wheel_of(std::string_view name);

}  // namespace cuwhy::nvidia
