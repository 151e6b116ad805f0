#pragma once

#include <string_view>

#include "base/file_tree.hpp"
#include "facts/processes.hpp"
#include "read/machine/slurm_conf.hpp"

namespace cuwhy {

/// What the slurm.conf at `path` and the gres.conf beside it say about `node`'s GPUs; nothing if neither can be read.
std::optional<SlurmNumbering> read_slurm_numbering(const ReadFile& read, const std::string& path,
                                                   std::string_view node);
std::optional<SlurmNumbering> collect_slurm_numbering(const FileTree& tree, const Variables& variables,
                                                      const std::string& host);

}  // namespace cuwhy
