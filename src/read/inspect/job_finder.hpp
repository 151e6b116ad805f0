#pragma once

#include "read/inspect/process_table.hpp"
#include "read/inspect/watched_process.hpp"

namespace cuwhy::live {

using WatchedProcesses = std::map<int, WatchedProcess>;

/// Sorts processes into jobs, ranks and the ranks' helpers, of which only the pids are filled in. Launchers are left
/// out. With `were_chosen`, processes that name no job are taken to be of one.
std::vector<LiveJob> find_jobs(const WatchedProcesses& processes, const ProcessTable& table, bool were_chosen);

}  // namespace cuwhy::live
