#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "facts/codec.hpp"
#include "facts/mask.hpp"

namespace cuwhy {
namespace {

TEST(Snapshot, KeepsKnownFailedAndUncollectedApart) {
    Machine machine;
    machine.kernel.uvm_loaded = false;
    machine.kernel.log = failure("permission denied");
    const auto read = read_snapshot(write_snapshot(machine));
    ASSERT_TRUE(read);
    EXPECT_TRUE(read->kernel.uvm_loaded && !*read->kernel.uvm_loaded);
    EXPECT_EQ(read->kernel.log.why_failed(), "permission denied");
    EXPECT_FALSE(read->kernel.pci || read->kernel.pci.failed());
}

TEST(Snapshot, OfEveryReleasedFormatOpensWhole) {
    const Strings names = list_folder(CUWHY_SNAPSHOTS).value();
    ASSERT_FALSE(names.empty());
    for (const auto& name : names) {
        if (!name.ends_with(".json")) continue;
        const std::string text = read_input(join_path(CUWHY_SNAPSHOTS, name), largest_snapshot).value();
        const auto machine = read_snapshot(text);
        ASSERT_TRUE(machine) << name << ": " << machine.error().message;
        auto before = nlohmann::json::parse(text);
        before.erase("written_by");
        for (const auto& change : nlohmann::json::diff(before, nlohmann::json::parse(write_snapshot(*machine))))
            EXPECT_EQ(change["op"], "add") << name << ": " << change;
    }
}

Machine visited_by(const std::string& user, const std::string& home, const std::string& path) {
    Machine machine;
    machine.visit.host = "gpu017.example.org";
    machine.visit.user = user;
    machine.visit.home = home;
    machine.variables.values["LD_LIBRARY_PATH"] = path;
    return masked(machine);
}

TEST(Mask, GivesOneNameOnePseudonymAndSparesLongerWords) {
    const Machine machine = visited_by("al", "/gpfs/physics/a123", "/scratch/al:/gpfs/physics/a123/lib:/usr/local");
    const std::string user = machine.visit.user;
    EXPECT_TRUE(user.starts_with("user-"));
    EXPECT_EQ(machine.variables.get("LD_LIBRARY_PATH"), "/scratch/" + user + ":/home/" + user + "/lib:/usr/local");
    EXPECT_TRUE(machine.visit.host.starts_with("host-"));
    EXPECT_EQ(write_snapshot(masked(machine)), write_snapshot(machine));
}

TEST(Mask, LeavesAUserCalledNvidiaSoThatPathsKeepTheirMeaning) {
    EXPECT_EQ(visited_by("nvidia", "/home/nvidia", "/usr/local/nvidia/lib64").variables.get("LD_LIBRARY_PATH"),
              "/usr/local/nvidia/lib64");
}

TEST(Mask, FindsNamesThatThePasswordFileDoesNotHave) {
    const std::string path =
        visited_by("", "/users/jsmith", "/scratch/jsmith:/home/12345678:/mnt/c/Users/John Smith/lib")
            .variables.get("LD_LIBRARY_PATH");
    for (const char* name : {"jsmith", "12345678", "Smith"}) EXPECT_FALSE(contains(path, name)) << path;
}

}  // namespace
}  // namespace cuwhy
