#pragma once

#include <nlohmann/json_fwd.hpp>

namespace cuwhy {

/// One line of JSON to syslog, as "cuwhy" in the daemon facility. Call it only while single-threaded.
void log_event(const nlohmann::ordered_json& event, bool is_trouble);

}  // namespace cuwhy
