#include "commands/settings.hpp"

#include "base/host_list.hpp"
#include "fuzz.hpp"

void cuwhy::fuzz::feed(std::string_view bytes) {
    const auto settings = parse_settings(bytes);
    require(settings || !settings.error().message.empty(), "a refusal says why");
    if (const auto hosts = expand_hosts(bytes)) touch(compact_hosts(*hosts));
}
