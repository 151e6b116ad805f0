#include "actions/idle_test.hpp"

#include <nlohmann/json.hpp>

#include <cmath>
#include <thread>

#include "actions/drain_plan.hpp"
#include "actions/system_log.hpp"
#include "actions/test_lock.hpp"
#include "base/clock.hpp"
#include "base/ranges.hpp"
#include "diagnose/check.hpp"
#include "facts/active_queries.hpp"
#include "read/active/active.hpp"

namespace cuwhy {
namespace {

using Json = nlohmann::ordered_json;

class IdleTest {
public:
    IdleTest(const HookSettings& settings, const TestLock& lock, const std::string& node)
        : settings_(&settings),
          lock_(&lock),
          slurm_(settings.slurm, node),
          event_{{"event", "slurm-test"}, {"node", node}} {}

    void run() {
        const double last = lock_->last_test();
        if (std::abs(wall_clock() - last) < settings_->slurm.test_every_hours * 3600 || job_is_here()) return;
        if (const auto node = slurm_.node(); !node || !is_idle(*node)) return;
        // Noted first, so that a test which the wrapper has to kill is not tried at every check.
        lock_->set_last_test(wall_clock());
        const auto diagnosis = test();
        if (diagnosis) {
            describe_diagnosis(*diagnosis, event_);
            drain(*diagnosis);
        }
        if (event_.contains("gave_way")) lock_->set_last_test(last);
        log_event(event_, diagnosis && diagnosis->verdict != Verdict::ok);
    }

private:
    /// A job without GPUs has no prolog of ours to announce it, but it has a step.
    bool job_is_here() {
        if (lock_->is_job_waiting()) return true;
        if (Clock::now() < next_scan_) return false;
        next_scan_ = after_seconds(0.1);
        return has_step_on_this_host("") == true;
    }

    /// Nothing if it gave way to a job.
    std::optional<Diagnosis> test() {
        const auto machine = run_active_test({.seconds = settings_->slurm.test_seconds,
                                              .timeout_seconds = settings_->timeout_seconds,
                                              .must_give_way = [this] { return job_is_here(); }});
        if (!machine) return std::nullopt;
        if (machine->test->gave_way) {
            event_["gave_way"] = true;
            return std::nullopt;
        }
        event_["gpus_tested"] = std::ranges::count_if(machine->test->gpus, burn_is_complete);
        return diagnose_machine(*machine, settings_->policy);
    }

    void drain(const Diagnosis& diagnosis) {
        const CauseIds& listed = settings_->slurm.drain_causes;
        const CauseIds causes = listed.empty() ? usual_drain_causes() : listed;
        Findings first = drain_grounds(diagnosis, causes);
        // A GPU's holders are the passive check's business.
        std::erase_if(first, [](const Finding& one) { return !one.action && one.id != Id::driver_unresponsive; });
        if (first.empty()) return;
        // A wrong result is certain, and may not come twice. All else has to.
        const Finding* ground = find_first(first, [](const Finding& one) { return one.id == Id::gpu_wrong_results; });
        const Findings second = ground != nullptr ? Findings{} : drain_grounds(test().value_or(Diagnosis{}), causes);
        if (ground == nullptr) ground = confirmed_ground(first, second);
        if (ground == nullptr) return;
        const std::string reason = drain_reason_of_test(*ground);
        if (listed.empty()) {
            event_["would_drain"] = reason;
            return;
        }
        const auto node = slurm_.node();
        if (node && !may_drain(*node)) {
            event_["drain_skipped"] = {{"for", reason}, {"state", join(node->states, "+")}, {"reason", node->reason}};
            return;
        }
        event_["drain"] = reason;
        const auto drained = node.and_then([&](const auto& /*status*/) { return slurm_.drain(reason); });
        if (!drained) event_["drain_error"] = drained.error().message;
    }

    const HookSettings* settings_;
    const TestLock* lock_;
    Slurm slurm_;
    Json event_;
    Deadline next_scan_;
};

}  // namespace

void test_idle_node(const HookSettings& settings) {
    const std::string node = own_variables().get("SLURMD_NODENAME");
    if (settings.slurm.test_every_hours == 0 || node.empty()) return;
    const auto lock = TestLock::open_for_test();
    if (!lock) {
        log_event({{"event", "slurm-test"}, {"node", node}, {"test_error", lock.error().message}}, true);
    } else if (lock->begin_test()) {
        IdleTest(settings, *lock, node).run();
    }
}

void displace_idle_test() {
    constexpr double longest_wait = 15;
    const auto lock = TestLock::open_for_job();
    if (!lock) return;
    lock->announce_job();
    const Deadline give_up = after_seconds(longest_wait);
    while (lock->is_testing() && Clock::now() < give_up) std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

}  // namespace cuwhy
