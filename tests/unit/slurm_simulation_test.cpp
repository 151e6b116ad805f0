// The real hooks over 10,000 made-up jobs. The simulation knows the truth, and judges each kill, drain and resume by
// it.
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "actions/drain_plan.hpp"
#include "actions/hook.hpp"
#include "simulated_node.hpp"

namespace cuwhy::simulation {
namespace {

struct Tally {
    unsigned jobs = 0;
    unsigned requeues = 0;
    unsigned reused_pids = 0;
    unsigned kills = 0;
    unsigned kills_by_gpu = 0;
    unsigned drains = 0;
    unsigned resumes = 0;
    Strings wrongs;
};

class Cluster {
public:
    Cluster(unsigned seed, Tally& tally) : dice_(seed), seed_(seed), tally_(&tally) {
        node_.layout = random_layout(dice_);
        node_.is_exclusive = !node_.layout.has_shards && dice_.percent(30);
        idle_ = idle_machine(node_);
        settings_.slurm.reap = dice_.percent(75) ? ReapMode::gpu : ReapMode::job;
        settings_.slurm.drain_causes = usual_drain_causes();
        settings_.slurm.resume = true;
        settings_.reap.protected_commands = {"stuck"};
        for (std::size_t board = 0; board < node_.layout.boards.size(); ++board) {
            if (!holds(node_.layout.order, board)) start_task(Kind::context, board, nullptr, true);
        }
    }

    void run(unsigned jobs) {
        for (const unsigned goal = tally_->jobs + jobs; tally_->jobs < goal;) {
            const std::size_t roll = dice_.below(100);
            const bool takes_jobs = !holds(node_.flags, "DRAIN") && !node_.is_admins;
            if (roll < 55 && takes_jobs && start_job()) continue;
            if (roll < 85 && end_job()) continue;
            if (roll % 3 == 0) hook(HookPoint::health, nullptr);
            if (takes_jobs && dice_.percent(8))
                node_.recovery[any_board()] = std::array{1U, 3U, 6U, 7U, 40U}.at(dice_.below(5));
            if (dice_.percent(30)) start_task(Kind::monitor, 0, nullptr, false);
            if (dice_.percent(takes_jobs ? 4 : 8)) take_out();
            if (dice_.percent(20)) repair();
        }
    }

private:
    std::size_t any_board() { return dice_.below(node_.layout.boards.size()); }

    void wrong(const std::string& what) { tally_->wrongs.push_back(formatted("seed {}: {}", seed_, what)); }

    /// Often a dead creator's, which NVML goes on listing.
    int new_pid() {
        while (true) {
            const bool aims = !node_.tasks.empty() && dice_.percent(40);
            const int pid =
                aims ? node_.tasks[dice_.below(node_.tasks.size())].creator : 100 + static_cast<int>(dice_.below(1000));
            if (pid == 0) continue;
            if (std::ranges::any_of(node_.tasks, [&](const Task& task) { return task.process.pid == pid; })) continue;
            if (std::ranges::count(node_.tasks, pid, &Task::creator) > 0) ++tally_->reused_pids;
            return pid;
        }
    }

    void start_task(Kind kind, std::size_t board, const Job* job, bool in_container) {
        const auto is_rival = [&](const Task& task) { return task.kind != Kind::monitor && task.board == board; };
        if (kind != Kind::monitor && node_.is_exclusive && std::ranges::any_of(node_.tasks, is_rival)) return;
        Task task{{}, kind, board, 0, job != nullptr ? job->id : "", job != nullptr ? job->restarts : 0};
        Process& process = task.process;
        process.pid = new_pid();
        process.start_ticks = ++clock_;
        process.age_seconds = 60;
        process.uid = 1000;
        process.name = dice_.percent(3) ? "stuck" : "python";
        process.forked = kind == Kind::orphan;
        process.maps_uvm = kind == Kind::context;
        process.control_mappings = kind == Kind::monitor ? 0 : 25;
        if (kind != Kind::monitor) task.creator = kind == Kind::orphan ? 2000 + static_cast<int>(clock_) : process.pid;
        const bool sees_all = kind == Kind::monitor || dice_.percent(40);
        for (std::size_t at = 0; at < node_.layout.boards.size(); ++at) {
            const unsigned mappings = kind == Kind::monitor ? 0 : at == board ? 3 : 1;
            if (sees_all || at == board)
                process.nodes.push_back({node_.layout.boards[at].minor, true, mappings, static_cast<int>(clock_)});
        }
        if (in_container) process.cgroup.container = std::string(64, 'c');
        if (job != nullptr && !in_container)
            process.claim = {job->id, 1000, {job->indexes.begin(), job->indexes.end()}};
        node_.tasks.push_back(std::move(task));
    }

    bool start_job() {
        const auto waits = [](const auto& entry) { return entry.second.state == "PENDING"; };
        const auto* requeued = dice_.percent(60) ? find_first(node_.jobs, waits) : nullptr;
        Job job = requeued != nullptr ? requeued->second : Job{std::to_string(++clock_), {}};
        job.has_shards = node_.layout.has_shards && dice_.percent(70);
        job.indexes.clear();
        for (std::size_t index = 0; index < node_.layout.order.size(); ++index) {
            const auto blocks = [&](const auto& entry) {
                const Job& other = entry.second;
                return other.runs_here() && holds(other.indexes, index) && !(other.has_shards && job.has_shards);
            };
            if (std::ranges::none_of(node_.jobs, blocks)) job.indexes.push_back(index);
        }
        if (job.indexes.empty()) return false;
        dice_.shuffle(job.indexes);
        job.indexes.resize(job.has_shards ? 1 : std::min(job.indexes.size(), 1 + dice_.below(2)));
        job.state = "RUNNING";
        job.node = "n1";
        Job& started = node_.jobs[job.id] = job;
        tally_->jobs += job.restarts == 0 ? 1 : 0;
        if (hook(HookPoint::prolog, &started)) return requeue(started), true;
        for (const std::size_t index : job.indexes) {
            const std::size_t board = dice_.percent(4) ? any_board() : node_.layout.order[index];
            start_task(dice_.percent(12) ? Kind::orphan : Kind::context, board, &job, dice_.percent(20));
        }
        if (dice_.percent(5)) started.state = "SUSPENDED";
        return true;
    }

    void requeue(Job& job) {
        ++job.restarts;
        ++tally_->requeues;
        job.state = Strings{"PENDING", "PENDING", "REQUEUED", "REQUEUE_HOLD", "RUNNING"}[dice_.below(5)];
        job.node = job.state == "RUNNING" ? "n[2,10-11]" : "";
    }

    bool end_job() {
        std::vector<Job*> running;
        for (auto& [id, job] : node_.jobs) {
            if (job.runs_here()) running.push_back(&job);
        }
        if (running.empty()) return false;
        Job& job = *running[dice_.below(running.size())];
        std::erase_if(node_.tasks, [&](const Task& task) {
            return task.started_by == job.id && task.kind == Kind::context && dice_.percent(70);
        });
        job.state = "COMPLETING";
        if (dice_.percent(90) && hook(HookPoint::epilog, &job) && node_.reason.empty()) {
            node_.flags = {"DRAIN"};
            node_.reason = "Epilog error";
            node_.is_admins = true;
        }
        job.state = "COMPLETED";
        if (dice_.percent(15)) requeue(job);
        if (job.state == "COMPLETED" && dice_.percent(50)) node_.jobs.erase(std::string(job.id));
        return true;
    }

    /// In each of the ways that leave cuwhy's own reason in place too.
    void take_out() {
        const std::string flag =
            Strings{"DRAIN", "FAIL", "DOWN", "REBOOT_REQUESTED", "POWER_DOWN", "NEW"}[dice_.below(6)];
        if (flag == "REBOOT_REQUESTED" || flag == "POWER_DOWN") {
            node_.flags = {"DRAIN", flag};
            if (node_.reason.empty()) node_.reason = "Reboot ASAP";
        } else {
            node_.reason =
                flag == "DRAIN" && !node_.reason.empty() ? node_.reason + " waits for the vendor" : "new fans";
            node_.flags = {flag};
        }
        node_.is_admins = true;
    }

    void repair() {
        node_.recovery.clear();
        std::erase_if(node_.tasks, [&](const Task& task) {
            return task.kind == Kind::monitor ? dice_.percent(30)
                                              : !task.started_by.empty() && !node_.is_of_running_job(task);
        });
        if (!std::exchange(node_.is_admins, false) && dice_.percent(80)) return;
        node_.flags.clear();
        node_.reason.clear();
    }

    /// Whether the reason's cause is there, on the GPU that it names.
    [[nodiscard]] bool is_true(const std::string& reason, const Job* job) const {
        const auto parts = words(reason);
        std::size_t board = 0;
        while (board < node_.layout.boards.size() && NodeState::uuid(board) != parts.back()) ++board;
        if (parts[1] == "gpu-reset-required")
            return node_.recovery.contains(board) && (job == nullptr || node_.recovery.at(board) != 40);
        return std::ranges::any_of(node_.tasks, [&](const Task& task) {
            if (task.kind == Kind::monitor || task.board != board) return false;
            if (parts[1] == "gpu-exclusive-busy")
                return node_.is_exclusive && (job == nullptr || node_.has_alone(*job, board));
            const bool is_starting = job != nullptr && task.started_by == job->id;
            const bool shows_its_job = !task.process.claim.job.empty();
            return task.kind == Kind::orphan && (is_starting || !shows_its_job || !node_.is_of_running_job(task));
        });
    }

    Result<std::string> squeue(const Strings& arguments) {
        const std::string id = arguments.back().substr(arguments.back().find('=') + 1);
        const auto job = node_.jobs.find(id);
        if (job == node_.jobs.end()) return failure("slurm_load_jobs error: Invalid job id specified");
        if (contains(arguments[3], "RestartCnt")) return formatted("{} {} 0:01\n", id, job->second.restarts);
        return formatted("{} 1000 {} {}\n", id, dice_.percent(2) ? "NEW_STATE" : job->second.state, job->second.node);
    }

    Result<std::string> scontrol(const Strings& arguments, const Job* job) {
        if (arguments[0] == "show") {
            Strings states = node_.flags;
            if (!holds(states, "DOWN")) states.insert(states.begin(), "MIXED");
            return formatted("NodeName=n1\n   State={} ThreadsPerCore=1\n{}", join(states, "+"),
                             node_.reason.empty() ? "" : "   Reason=" + node_.reason + " [root@2026-01-05T09:00:00]\n");
        }
        if (node_.is_admins)
            wrong(formatted("{} over {} for '{}'", arguments[2], join(node_.flags, "+"), node_.reason));
        if (arguments[2] == "State=DRAIN") {
            ++tally_->drains;
            node_.flags = {"DRAIN"};
            node_.reason = arguments[3].substr(arguments[3].find('=') + 1);
            if (!is_true(node_.reason, job)) wrong("drained for " + node_.reason);
        } else {
            ++tally_->resumes;
            if (!node_.is_admins && is_true(node_.reason, nullptr)) wrong("resumed from " + node_.reason);
            node_.flags.clear();
            node_.reason.clear();
        }
        return "";
    }

    std::map<int, KillResult> kill(const ReapPlan& plan, const Job& job) {
        std::map<int, KillResult> results;
        for (const ReapStep* step : plan.targets()) {
            const auto task = std::ranges::find(node_.tasks, step->process.start_ticks,
                                                [](const Task& one) { return one.process.start_ticks; });
            const bool is_own = task->process.claim.job == job.id;
            const bool is_in_the_way = settings_.slurm.reap == ReapMode::gpu && node_.has_alone(job, task->board) &&
                                       (task->process.claim.job.empty() || !node_.is_of_running_job(*task));
            if (task->kind == Kind::monitor || (!is_own && !is_in_the_way))
                wrong(formatted("job {} killed {} of job '{}' on board {}: {}", job.id,
                                std::string_view(task->kind == Kind::monitor ? "a monitor" : "a holder"),
                                task->started_by, task->board, step->reason));
            ++(is_own ? tally_->kills : tally_->kills_by_gpu);
            results[step->process.pid] = {true, "ended by SIGTERM"};
            node_.tasks.erase(task);
        }
        return results;
    }

    [[nodiscard]] Variables variables_of(const Job* job) const {
        Variables variables{{{"SLURMD_NODENAME", "n1"}}};
        if (job == nullptr) return variables;
        Strings indexes;
        Strings uuids;
        for (const std::size_t index : job->indexes) {
            indexes.push_back(std::to_string(index));
            uuids.push_back(NodeState::uuid(node_.layout.order[index]));
        }
        variables.values.insert({{"SLURM_JOB_ID", job->id},
                                 {"SLURM_JOB_UID", "1000"},
                                 {"SLURM_JOB_GPUS", join(indexes, ",")},
                                 {"CUDA_VISIBLE_DEVICES", join(node_.layout.gives_uuids ? uuids : indexes, ",")}});
        return variables;
    }

    bool hook(HookPoint point, const Job* job) {
        const Variables variables = variables_of(job);
        const auto ask = [&](const std::string& program, const Strings& arguments) -> Result<std::string> {
            if (dice_.percent(3)) return failure(program + " gave no answer in 5 s");
            return program == "squeue" ? squeue(arguments) : scontrol(arguments, job);
        };
        // A job between two steps has no slurmstepd, so only the controller's word protects its processes.
        const auto has_step = [](const std::string& /*job*/) { return std::optional(false); };
        return run_node_hook(point, "hook", settings_,
                             {.variables = variables,
                              .slurm = Slurm({ask, has_step, true}, "n1"),
                              .look = [&] { return look_at(node_, idle_, variables); },
                              .carry_out = [&](const ReapPlan& plan) { return kill(plan, *job); },
                              .pause = [] {},
                              .log = [](const auto& /*event*/, bool /*is_trouble*/) {},
                              .ancestors = {}});
    }

    Dice dice_;
    unsigned seed_;
    Tally* tally_;
    NodeState node_;
    Machine idle_;
    HookSettings settings_;
    std::uint64_t clock_ = 0;
};

TEST(SlurmSimulation, TenThousandJobsSeeNoWrongKillDrainOrResume) {
    Tally tally;
    // For a search: --gtest_random_seed=N gives another 500 nodes for each N.
    const auto first = 1 + (500 * static_cast<unsigned>(GTEST_FLAG_GET(random_seed)));
    for (unsigned seed = first; seed < first + 500; ++seed) Cluster(seed, tally).run(20);
    std::cout << formatted(
        "{} jobs, {} requeues, {} reused pids: {} kills by job and {} by GPU, {} drains, {} resumes, {} wrong\n",
        tally.jobs, tally.requeues, tally.reused_pids, tally.kills, tally.kills_by_gpu, tally.drains, tally.resumes,
        tally.wrongs.size());
    tally.wrongs.resize(std::min<std::size_t>(tally.wrongs.size(), 25));
    EXPECT_EQ(join(tally.wrongs, "\n"), "");
    // A hook that did nothing would do nothing wrong.
    EXPECT_EQ(tally.jobs, 10'000U);
    for (const unsigned count :
         {tally.requeues, tally.reused_pids, tally.kills, tally.kills_by_gpu, tally.drains, tally.resumes})
        EXPECT_GT(count, 100U);
}

}  // namespace
}  // namespace cuwhy::simulation
