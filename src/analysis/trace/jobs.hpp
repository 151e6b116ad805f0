#pragma once

#include "facts/journal.hpp"

namespace cuwhy {

/// The processes that share communicators, as the ranks of one job each.
std::vector<Ranks> jobs_of(const Journals& journals, const std::string& host);

/// Whether all the job's ranks are among those that were traced here.
bool is_whole(const Ranks& job);

}  // namespace cuwhy
