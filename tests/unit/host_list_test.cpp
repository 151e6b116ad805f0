#include "base/host_list.hpp"

#include <gtest/gtest.h>

namespace cuwhy {
namespace {

TEST(HostList, CompactsRunsAndKeepsWidthsApart) {
    EXPECT_EQ(compact_hosts({"gpu019", "gpu017", "gpu018", "gpu021", "login"}), "gpu[017-019,021],login");
    EXPECT_EQ(compact_hosts({"n9", "n10", "n11", "n011"}), "n[9-11,011]");
    EXPECT_EQ(compact_hosts({"r1n2-ib", "r1n3-ib", "r2n3-ib"}), "r1n[2-3]-ib,r2n3-ib");
    EXPECT_EQ(compact_hosts({"n99999999999999999999", "7"}), "7,n99999999999999999999");
}

TEST(HostList, ExpandsWhatItCompacts) {
    const Strings names{"a099", "a100", "a102", "b", "c9", "c10"};
    EXPECT_EQ(expand_hosts(compact_hosts(names)).value(), names);
    EXPECT_EQ(expand_hosts("r[1-2]n[1,3]").value(), (Strings{"r1n1", "r1n3", "r2n1", "r2n3"}));
}

TEST(HostList, RefusesWhatIsNoList) {
    for (const char* list : {"n[1", "n[]", "n[3-1]", "n[a-b]", "n[1-2-3]", "n[0-4294967295]", "n[1-9999][1-9999]"})
        EXPECT_FALSE(expand_hosts(list)) << list;
}

}  // namespace
}  // namespace cuwhy
