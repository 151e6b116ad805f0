#pragma once

#include <functional>
#include <optional>

#include "base/environment.hpp"
#include "base/result.hpp"

/// The syntax that Slurm's configuration files share.
namespace cuwhy {

using ReadFile = std::function<Result<std::string>(const std::string& path)>;

struct SlurmFile {
    std::vector<Variables> lines;  ///< each one's settings, with the keys in lower case
    std::string gap;               ///< the first Include that could not be followed
};

/// The file with those that it includes.
Result<SlurmFile> read_slurm_file(const ReadFile& read, const std::string& path);

/// The slurm.conf that the slurmd above this process was started with, if it was given one.
std::optional<std::string> conf_of_parent_slurmd();

}  // namespace cuwhy
