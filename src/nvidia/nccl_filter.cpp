#include "nvidia/nccl_filter.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace cuwhy::nvidia {

NcclFilter::NcclFilter(std::string_view text) : excludes_(text.starts_with('^')) {
    if (excludes_) text.remove_prefix(1);
    exact_ = text.starts_with('=');
    if (exact_) text.remove_prefix(1);
    for (const auto entry : split(text, ',')) {
        const auto parts = split(entry, ':');
        if (parts.empty() || parts[0].empty()) continue;
        entries_.push_back({std::string(parts[0]), parts.size() > 1 ? parse_number<unsigned>(parts[1]) : std::nullopt});
    }
}

bool NcclFilter::admits(std::string_view name, std::optional<unsigned> port) const {
    const auto matches = [&](const Entry& entry) {
        return (exact_ ? name == entry.name : name.starts_with(entry.name)) &&
               (!port || !entry.port || port == entry.port);
    };
    return entries_.empty() || std::ranges::any_of(entries_, matches) != excludes_;
}

bool NcclFilter::names(std::string_view name) const {
    return !excludes_ && std::ranges::count(entries_, name, &Entry::name) > 0;
}

}  // namespace cuwhy::nvidia
