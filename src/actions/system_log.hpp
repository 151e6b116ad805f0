#pragma once

#include <nlohmann/json_fwd.hpp>

#include <vector>

namespace cuwhy {

/// A line of JSON for each to syslog, as "cuwhy" in the daemon facility. Call these only while single-threaded.
void log_events(const std::vector<nlohmann::ordered_json>& events, bool is_trouble);
void log_event(const nlohmann::ordered_json& event, bool is_trouble);

}  // namespace cuwhy
