#include "actions/system_log.hpp"

#include <syslog.h>

#include "base/json_text.hpp"

namespace cuwhy {

void log_event(const nlohmann::ordered_json& event, bool is_trouble) {
    openlog("cuwhy", LOG_PID, LOG_DAEMON);
    syslog(is_trouble ? LOG_WARNING : LOG_INFO, "%s", dump_json(event, -1).c_str());
    closelog();
}

}  // namespace cuwhy
