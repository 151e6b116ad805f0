#include "nvidia/visible_devices.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/ranges.hpp"
#include "base/result.hpp"

namespace cuwhy::nvidia {
namespace {

using Stop = VisibleDevices::Stop;
using Choice = tl::expected<std::size_t, Stop>;

bool is_uuid(std::string_view entry) {
    return entry.starts_with("GPU-") || entry.starts_with("MIG-");
}

Choice choose_by_uuid(std::string_view entry, const Strings& uuids) {
    if (!is_uuid(entry)) return tl::unexpected(Stop::malformed);
    const std::string prefix = lowercase(trim(entry));
    const auto matches = [&](const std::string& uuid) { return lowercase(uuid).starts_with(prefix); };
    if (std::ranges::count_if(uuids, matches) != 1) return tl::unexpected(Stop::no_such_gpu);
    return static_cast<std::size_t>(std::ranges::find_if(uuids, matches) - uuids.begin());
}

Choice choose_by_index(const std::string& entry, std::size_t count, std::string& ignored) {
    char* rest = nullptr;
    const long index = std::strtol(entry.c_str(), &rest, 10);
    if (rest == entry.c_str()) return tl::unexpected(Stop::malformed);
    if (index < 0) return tl::unexpected(Stop::negative);
    if (static_cast<std::size_t>(index) >= count) return tl::unexpected(Stop::no_such_gpu);
    if (ignored.empty()) ignored = trim(rest);
    return static_cast<std::size_t>(index);
}

}  // namespace

VisibleDevices read_visible_devices(std::string_view value, const Strings& uuids) {
    VisibleDevices list;
    auto entries = split(value, ',');
    if (entries.back().empty()) entries.pop_back();
    for (const auto entry : entries) {
        Choice choice = is_uuid(value) ? choose_by_uuid(entry, uuids)
                                       : choose_by_index(std::string(entry), uuids.size(), list.ignored);
        if (choice && holds(list.chosen, *choice)) {
            list.chosen.clear();
            choice = tl::unexpected(Stop::duplicate);
        }
        if (!choice) {
            list.stop = choice.error();
            list.stopped_at = entry;
            break;
        }
        list.chosen.push_back(*choice);
    }
    return list;
}

}  // namespace cuwhy::nvidia
