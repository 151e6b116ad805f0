#include "tracer/fence/allocation_file.hpp"

#include <map>
#include <span>

#include "tracer/fault_files.hpp"
#include "tracer/session.hpp"

namespace cuwhy::tracer {
namespace {

template <typename Value>
std::string_view bytes_of(const std::vector<Value>& values) {
    return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)};
}

}  // namespace

std::string write_allocations(const Givens& fenced, const std::vector<Work>& suspects) {
    std::vector<AllocationNote> notes;
    std::vector<PlaceText> places;
    std::map<Place, std::uint32_t> indexes{{nullptr, 0}};
    const auto index_of = [&](const Place& place) {
        const auto [entry, is_new] = indexes.try_emplace(place, places.size() + 1);
        if (is_new) write_place(places.emplace_back(), place);
        return entry->second;
    };
    const auto add = [&](const Given& given, std::int32_t suspect) {
        const Allocation& one = given.allocation;
        notes.push_back({one.start, one.bytes, given.reach, index_of(one.made), index_of(one.freed), suspect,
                         one.made_by, one.freed_by, one.is_freed, given.is_unmapped});
    };
    std::uint64_t latest_work = 0;
    for (std::size_t at = 0; at < suspects.size(); ++at) {
        latest_work = std::max(latest_work, suspects[at].number);
        for (const Given& given : suspects[at].given ? std::span(*suspects[at].given) : std::span<const Given>())
            add(given, static_cast<std::int32_t>(at));
    }
    // The program can be far ahead of the GPU, and a later tenant of the same pages is not to blame.
    for (const Given& given : fenced) {
        if (suspects.empty() || given.allocation.after_work < latest_work) add(given, -1);
    }
    const auto [path, file] = make_file("allocations-");
    const bool is_whole = append_to(file, bytes_of(std::vector{AllocationsHead{notes.size(), places.size()}})) &&
                          append_to(file, bytes_of(notes)) && append_to(file, bytes_of(places));
    return std::string(is_whole ? base_name(path) : "");
}

}  // namespace cuwhy::tracer
