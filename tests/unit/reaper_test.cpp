#include "actions/reaper.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/process_status.hpp"

namespace cuwhy {
namespace {

TEST(Reaper, SparesAProcessThatTookThePlannedOnesPid) {
    const pid_t child = fork();
    if (child == 0) _exit(pause());
    ReapPlan plan;
    ReapStep& step = plan.steps.emplace_back();
    step.signal = true;
    step.process.pid = child;
    step.process.start_ticks = process_status(child).value_or(ProcessStatus{}).start_ticks - 1;

    EXPECT_EQ(carry_out(plan, {}).at(child).how, "had already ended");
    EXPECT_EQ(waitpid(child, nullptr, WNOHANG), 0);
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
}

}  // namespace
}  // namespace cuwhy
