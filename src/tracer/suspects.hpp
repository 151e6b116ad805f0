#pragma once

#include "tracer/process.hpp"

/// Which launches may have faulted. The caller holds the process's lock.
namespace cuwhy::tracer {

/// Leaves of the launches in flight those that the breadcrumbs show may have been running. False if they do not tell.
bool narrow_by_breadcrumbs(const WorkLog& log, std::vector<const Work*>& launches);
/// Lists each kernel and place once, with its first launch and the number of launches. With `open_graphs`, the
/// launches in a graph follow it.
/// Returns those that there was room for.
std::vector<const Work*> write_suspects(Process& process, Event& event, const std::vector<const Work*>& suspects,
                                        bool open_graphs);
/// A kernel whose last act is a stray write can end before the core dump begins.
void add_just_ended(const std::vector<const Work*>& in_flight, std::vector<const Work*>& suspects);

}  // namespace cuwhy::tracer
