#include <gtest/gtest.h>

#include "base/mapped_file.hpp"
#include "base/ranges.hpp"
#include "elf/elf_file.hpp"
#include "elf/loader_cache.hpp"
#include "nvidia/versions.hpp"
#include "read/machine/cgroup.hpp"

namespace cuwhy {
namespace {

TEST(Elf, ReadsThisProgramAndRefusesEveryShortCutOfIt) {
    const auto self = MappedFile::open("/proc/self/exe");
    ASSERT_TRUE(self);
    const auto file = elf::File::parse(self->bytes());
    ASSERT_TRUE(file);
    EXPECT_TRUE(holds(file->imports().value_or(std::vector<std::string_view>{}), "getenv"));
    for (std::size_t size = 0; size < 5000; ++size) EXPECT_FALSE(elf::File::parse(self->bytes().substr(0, size)));
}

TEST(LoaderCache, ReadsThisSystemsInBothFormats) {
    const auto cache = MappedFile::open("/etc/ld.so.cache");
    if (!cache || !cache->bytes().starts_with("glibc")) GTEST_SKIP() << "no ld.so.cache in today's format";
    const std::string behind_old_table =
        std::string("ld.so-1.7.0\0\1\0\0\0", 16) + std::string(16, '\0') + std::string(cache->bytes());
    for (const std::string_view bytes : {cache->bytes(), std::string_view(behind_old_table)}) {
        const auto entries = elf::parse_loader_cache(bytes);
        ASSERT_TRUE(entries);
        const auto* libc = find_first(*entries, [](const elf::CacheEntry& entry) { return entry.name == "libc.so.6"; });
        ASSERT_NE(libc, nullptr);
        EXPECT_TRUE(libc->path.ends_with("/libc.so.6"));
    }
    EXPECT_FALSE(elf::parse_loader_cache(cache->bytes().substr(0, 100)));
}

TEST(Cgroup, FindsTheSlurmJobInEachLayout) {
    EXPECT_EQ(read_membership("5:devices:/slurm/uid_1000/job_42/step_0/task_0\n0::/").slurm_job, "42");
    EXPECT_EQ(read_membership("4:freezer:/slurm_gpu017/uid_1000/job_42/step_batch").slurm_job, "42");
    EXPECT_EQ(read_membership("0::/system.slice/slurmstepd.scope/job_42/step_extern/user/task_0").slurm_job, "42");
    EXPECT_EQ(read_membership("0::/system.slice/n1_slurmstepd.scope/sEKNKTV3WPV500/step_0/user").slurm_job,
              "sEKNKTV3WPV500");
    EXPECT_EQ(read_membership("0::/system.slice/slurmstepd.scope/system").slurm_job, "");
    EXPECT_EQ(read_membership("0::/user.slice/job_42").slurm_job, "");
}

TEST(Cgroup, FindsContainersAndPods) {
    const std::string id(64, 'a');
    const std::string pod = "0a1b2c3d-1111-2222-3333-444455556666";
    EXPECT_EQ(read_membership("0::/docker/" + id).container, id);
    EXPECT_EQ(read_membership("0::/system.slice/docker-" + id + ".scope").runtime, "docker");
    EXPECT_EQ(read_membership("0::/machine.slice/libpod-" + id + ".scope/container").runtime, "podman");
    EXPECT_EQ(read_membership("0::/machine.slice/libpod-conmon-" + id + ".scope").container, "");
    const auto in_pod = read_membership(
        "0::/kubepods.slice/kubepods-pod0a1b2c3d_1111_2222_3333_444455556666.slice/cri-containerd-" + id + ".scope");
    EXPECT_EQ(in_pod.pod, pod);
    EXPECT_EQ(in_pod.container, id);
    EXPECT_EQ(read_membership("0::/user.slice/user@1000.service/slurm/job_42").slurm_job, "");
}

TEST(Versions, FollowMinorVersionCompatibilityFromCuda11) {
    EXPECT_TRUE(nvidia::driver_can_run(12020, 12090));
    EXPECT_FALSE(nvidia::driver_can_run(12090, 13000));
    EXPECT_FALSE(nvidia::driver_can_run(10010, 10020));
    EXPECT_EQ(nvidia::oldest_branch_for(12090), 525);
    EXPECT_EQ(nvidia::oldest_branch_for(14000), std::nullopt);
    EXPECT_EQ(nvidia::cuda_of_branch(430), 10010);
    EXPECT_EQ(nvidia::cuda_of_branch(999), std::nullopt);
    EXPECT_TRUE(nvidia::is_driver_version("580.142"));
    EXPECT_FALSE(nvidia::is_driver_version("1.1"));
}

}  // namespace
}  // namespace cuwhy
