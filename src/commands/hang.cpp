#include "report/hang.hpp"

#include <nlohmann/json.hpp>

#include <memory>
#include <numeric>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/host_list.hpp"
#include "base/json_text.hpp"
#include "base/process_status.hpp"
#include "base/ranges.hpp"
#include "commands/shared.hpp"
#include "diagnose/live.hpp"
#include "facts/queries.hpp"
#include "read/inspect/inspect.hpp"
#include "read/inspect/slurm_nodes.hpp"
#include "report/json.hpp"
#include "report/json_reader.hpp"

namespace cuwhy {
namespace {

struct HangOptions {
    Strings pids;
    std::string job;
    double seconds = 0;
    std::string report;
    bool is_on_node = false;  ///< started by srun, for another cuwhy
    bool verbose = false;
    SettingsOptions settings;
    OutputOptions output;
};

/// What was seen, on one node or on all of a job's.
struct Sighting {
    std::vector<Ranks> jobs{};
    NodeState nodes{};
    std::vector<Row> machine{};
    Place place{};
};

Result<Watch> watch_for(const HangOptions& options) {
    constexpr double longest_watch = 3600;
    Watch watch{.slurm_job = options.job, .is_enough = is_settled};
    if (options.seconds > longest_watch) return failure("--seconds: at most 3600");
    if (options.seconds > 0) watch.rounds = {options.seconds};
    if (options.is_on_node) watch.slurm_node = own_variables().get("SLURMD_NODENAME");
    const auto is_of_an_id = [](char letter) { return is_digit(letter) || letter == '_' || letter == '+'; };
    if (!std::ranges::all_of(options.job, is_of_an_id))
        return failure(formatted("--job: '{}' is not a Slurm job's id", options.job));
    if (!options.job.empty() && !options.pids.empty()) return failure("give --pid or --job, not both");
    for (const auto& list : options.pids) {
        for (const auto word : split(list, ',')) {
            const int pid = parse_number(word).value_or(0);
            if (pid <= 0) return failure(formatted("--pid: '{}' is not a process's id", word));
            const auto status = process_status(pid);
            if (!status || status->dead()) return failure(formatted("--pid: there is no process {}", pid));
            watch.pids.push_back(pid);
        }
    }
    return watch;
}

Sighting look_here(const Watch& watch, const Policy& policy) {
    const auto inspection = inspect(watch);
    if (!inspection) return {.nodes = {.unchecked = {{"the processes", inspection.error().message}}}};
    Sighting sighting{ranks_of(*inspection)};
    const bool is_held_up = judge_jobs(sighting.jobs).pace != Pace::moving;
    constexpr double gpu_seconds = 10;
    const CollectOptions passive{.root = "", .passive = true, .timeout_seconds = gpu_seconds, .no_holders = true};
    if (const auto machine = is_held_up ? collect_machine(passive) : failure("")) {
        sighting.nodes = state_of_gpus(*machine, policy.health);
        sighting.place = machine->place;
        if (!nvml_gpus(*machine).empty()) sighting.machine = overview(*machine);
        for (auto& fault : sighting.nodes.faults) fault.subject.host = inspection->host;
    }
    append(sighting.nodes.unchecked, unchecked_in(*inspection));
    if (sighting.jobs.empty() && watch.slurm_node.empty()) {
        sighting.nodes.unchecked.push_back(
            {"processes", !watch.slurm_job.empty() ? "none of that job is on this node"
                          : !watch.pids.empty()
                              ? "they have ended"
                              : "none of yours here has a CUDA context; name one with --pid or --job"});
    }
    return sighting;
}

Result<Sighting> look_on_nodes(const SlurmAllocation& job, const HangOptions& options, const Watch& watch) {
    constexpr double spare_seconds = 120;
    Strings arguments{"hang", "--on-node", "--job", job.id};
    if (options.seconds > 0) append(arguments, {"--seconds", formatted("{}", options.seconds)});
    const auto answers =
        ask_nodes(job, arguments, std::accumulate(watch.rounds.begin(), watch.rounds.end(), spare_seconds));
    if (!answers) return failure(answers.error());
    Sighting sighting;
    Strings silent;
    std::map<std::pair<std::string, std::string>, Strings> unchecked;
    for (std::size_t at = 0; at < job.nodes.size(); ++at) {
        auto report = read_json_report(answers->texts[at], at, "of " + job.nodes[at]);
        if (!report) {
            silent.push_back(job.nodes[at]);
            continue;
        }
        append(sighting.jobs, std::move(report->ranks));
        append(sighting.nodes.faults, std::move(report->findings));
        for (const auto& item : report->unchecked) unchecked[{item.what, item.why}].push_back(job.nodes[at]);
    }
    if (silent.size() == job.nodes.size()) return failure("no node answered: " + answers->complaints);
    for (const auto& [item, nodes] : unchecked)
        sighting.nodes.unchecked.push_back({formatted("{} on {}", item.first, compact_hosts(nodes)), item.second});
    if (!silent.empty())
        sighting.nodes.unchecked.push_back({compact_hosts(silent), "no answer: " + answers->complaints});
    sighting.jobs = join_jobs(std::move(sighting.jobs));
    return sighting;
}

/// Where Slurm cannot take us to the job's nodes, this node's part of the job is still worth a look.
Result<Sighting> look(const HangOptions& options, const Watch& watch, const Policy& policy) {
    if (options.job.empty() || options.is_on_node) return look_here(watch, policy);
    const auto job = find_allocation(options.job);
    auto everywhere = job.and_then([&](const SlurmAllocation& found) { return look_on_nodes(found, options, watch); });
    if (everywhere) return everywhere;
    Sighting here = look_here(watch, policy);
    if (!job && here.jobs.empty()) return failure(formatted("--job {}: {}", options.job, job.error().message));
    here.nodes.unchecked.push_back({"the job's other nodes", everywhere.error().message});
    return here;
}

Result<int> run(const HangOptions& options) {
    const auto settings = options.settings.load();
    if (!settings) return failure(settings.error());
    const auto watch = watch_for(options);
    if (!watch) return failure(watch.error());
    if (const auto writable = options.report.empty() ? Result<>{} : can_replace_file(options.report); !writable)
        return failure(writable.error());
    auto sighting = look(options, *watch, settings->policy);
    if (!sighting) return failure(sighting.error());

    Diagnosis diagnosis = diagnose_jobs(std::move(sighting->jobs), std::move(sighting->nodes), settings->policy);
    diagnosis.place = sighting->place;
    if (options.is_on_node)
        return options.output.write(for_srun(dump_json(diagnosis_object(diagnosis), -1))).map([] { return 0; });
    const auto kept = options.report.empty() ? Result<>{} : replace_file(options.report, diagnosis_json(diagnosis));
    const auto shown = options.output.write(
        options.output.is("json") ? diagnosis_json(diagnosis)
                                  : hang_text(diagnosis, sighting->machine, options.output.style(options.verbose)));
    return (kept ? shown : kept).map([&] { return exit_code_of(diagnosis.verdict); });
}

}  // namespace

Command hang_command() {
    const auto options = std::make_shared<HangOptions>();
    Command command{
        .name = "hang",
        .summary = "Say why a running job does not move: the rank and its line",
        .examples = {"cuwhy hang                     # your GPU processes on this node",
                     "cuwhy hang --job 4711          # on all the nodes of a Slurm job",
                     "cuwhy hang --pid 1234 --report node1.json"},
        .options = {{"--pid", "PID", "This process and its descendants; may be repeated", &options->pids},
                    {"--job", "ID", "This Slurm job, on each of its nodes", &options->job},
                    {"--seconds", "SECONDS", "Watch for this long (default: 1 to 12, as needed)", &options->seconds},
                    {"--report", "FILE", "Also write JSON, which `cuwhy explain` joins with other nodes'",
                     &options->report},
                    {"-v,--verbose", "", "Show the stack of each group of ranks", &options->verbose},
                    {"--on-node", "", "", &options->is_on_node}},
        .run = [options] { return run(*options); }};
    append(command.options, format_options(options->output));
    append(command.options, settings_options(options->settings));
    return command;
}

}  // namespace cuwhy
