#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <numeric>
#include <set>

#include "any_facts.hpp"
#include "base/format.hpp"
#include "base/host_list.hpp"
#include "facts/codec.hpp"
#include "nvidia/visible_devices.hpp"

namespace cuwhy {
namespace {

using nvidia::read_visible_devices;
using Stop = nvidia::VisibleDevices::Stop;
using Positions = std::vector<std::size_t>;

RC_GTEST_PROP(Snapshot, AnyMachineComesBackWhole, ()) {
    Machine machine;
    fill(machine);
    auto read = read_snapshot(write_snapshot(machine));
    RC_ASSERT(read.has_value());
    Strings before;
    Strings after;
    flatten(machine, before);
    flatten(*read, after);
    RC_ASSERT(before == after);
}

/// A node's GPUs, and some of them in some order.
struct Selection {
    Strings uuids;
    Positions chosen;
    bool by_uuid = *rc::gen::arbitrary<bool>();

    Selection() {
        Positions left(*rc::gen::resize(100, rc::gen::inRange<std::size_t>(1, 17)));
        std::iota(left.begin(), left.end(), 0);
        for (const auto at : left) uuids.push_back(formatted("GPU-{:08x}-aaaa-bbbb-cccc-0123456789ab", 0xabc0 + at));
        for (auto count = *rc::gen::inRange<std::size_t>(1, left.size() + 1); count > 0; --count) {
            chosen.push_back(*rc::gen::elementOf(left));
            std::erase(left, chosen.back());
        }
    }

    [[nodiscard]] std::string name(std::size_t at) const {
        return by_uuid ? uuids[at].substr(0, *rc::gen::inRange<std::size_t>(12, 41)) : std::to_string(at);
    }

    [[nodiscard]] std::string text() const {
        Strings entries;
        for (const auto at : chosen) entries.push_back(name(at));
        return join(entries, ",");
    }
};

RC_GTEST_PROP(DeviceList, GivesTheGpusInTheOrderNamed, ()) {
    const Selection selection;
    const auto list = read_visible_devices(selection.text(), selection.uuids);
    RC_ASSERT(list.chosen == selection.chosen);
    RC_ASSERT(list.stop == Stop::end);
}

RC_GTEST_PROP(DeviceList, EndsAtABadEntryWhateverFollows, (const std::string& rest)) {
    const Selection selection;
    const auto bad = *rc::gen::element<std::string>("-1", "16", "all", "", "GPU-ffff");
    const auto list = read_visible_devices(selection.text() + "," + bad + "," + rest, selection.uuids);
    RC_ASSERT(list.chosen == selection.chosen);
    RC_ASSERT(list.stop != Stop::end);
    RC_ASSERT(list.stopped_at == bad);
}

RC_GTEST_PROP(DeviceList, LeavesNoGpuIfOneIsNamedTwice, ()) {
    const Selection selection;
    const std::string again = selection.name(*rc::gen::elementOf(selection.chosen));
    const auto list = read_visible_devices(selection.text() + "," + again, selection.uuids);
    RC_ASSERT(list.chosen.empty());
    RC_ASSERT(list.stop == Stop::duplicate);
}

RC_GTEST_PROP(DeviceList, NeverInventsOrRepeatsAGpu, ()) {
    const Selection selection;
    const auto letter = rc::gen::elementOf(std::string("0123456789,,,,- +;"));
    const auto chosen = read_visible_devices(*rc::gen::container<std::string>(letter), selection.uuids).chosen;
    const std::set<std::size_t> distinct(chosen.begin(), chosen.end());
    RC_ASSERT(distinct.size() == chosen.size());
    for (const auto at : chosen) RC_ASSERT(at < selection.uuids.size());
}

RC_GTEST_PROP(HostList, ExpandsToWhatWasCompacted, ()) {
    const auto name = [](const char* stem, int number, int width, const char* tail) {
        return formatted("{}{:0{}}{}", stem, number, width, tail);
    };
    const auto host = rc::gen::apply(name, rc::gen::element<const char*>("gpu", "r1n", "n-"), rc::gen::inRange(0, 120),
                                     rc::gen::inRange(1, 4), rc::gen::element<const char*>("", "-ib"));
    const auto hosts = *rc::gen::nonEmpty(rc::gen::container<std::set<std::string>>(host));
    const Strings expanded = expand_hosts(compact_hosts({hosts.begin(), hosts.end()})).value_or(Strings{});
    RC_ASSERT(expanded.size() == hosts.size());
    RC_ASSERT(std::set<std::string>(expanded.begin(), expanded.end()) == hosts);
}

}  // namespace
}  // namespace cuwhy
