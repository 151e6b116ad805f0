#pragma once

#include "analysis/policy.hpp"
#include "base/result.hpp"
#include "read/log/kept_text.hpp"

namespace cuwhy {

/// All that the files given to `explain` hold.
struct Sources {
    Log log;
    Findings reported;  ///< by stored reports and snapshots
    std::vector<Unchecked> unread;
    bool is_whole = true;  ///< nothing that may have held an error is unread
};

/// Reads logs, dumps, reports and snapshots from files, folders and archives. It fails if a path is missing, or if
/// nothing could be read. The logs' text goes to `kept`, unless that is null.
Result<Sources> read_sources(const Strings& paths, const RuleSet& rules, const HealthPolicy& health,
                             logs::KeptText* kept = nullptr);

}  // namespace cuwhy
