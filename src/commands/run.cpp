#include "diagnose/run.hpp"

#include <csignal>
#include <memory>

#include "analysis/trace/job_watch.hpp"
#include "analysis/trace/jobs.hpp"
#include "base/files.hpp"
#include "base/format.hpp"
#include "base/program.hpp"
#include "base/progress_ticker.hpp"
#include "base/ranges.hpp"
#include "commands/built_in_rules.hpp"
#include "commands/run_answers.hpp"
#include "commands/shared.hpp"
#include "diagnose/traced_jobs.hpp"
#include "read/inspect/inspect.hpp"
#include "read/inspect/line_sampler.hpp"
#include "read/log/log_reader.hpp"
#include "read/log/rule_files.hpp"
#include "read/machine/surroundings.hpp"
#include "read/programs/programs.hpp"
#include "read/trace/untraced.hpp"
#include "read/trace/watcher.hpp"
#include "report/html/reports.hpp"
#include "report/run.hpp"

namespace cuwhy {
namespace {

struct RunOptions {
    Strings command;
    TraceOptions trace;
    SettingsOptions settings;
    OutputOptions output;
    std::string report;
    std::string answer_folder;
    int error_exit_code = 0;
};

Result<std::string> expand_path(std::string_view pattern, const std::string& host, const Variables& variables) {
    const auto first_of = [&](std::initializer_list<std::string_view> names) {
        const auto* set = find_first(names, [&](std::string_view name) { return variables.has(name); });
        return set != nullptr ? variables.get(*set) : std::string("0");
    };
    const std::map<char, std::string> fields{
        {'h', host},
        {'j', first_of({"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"})},
        {'r', first_of({"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"})},
        {'p', std::to_string(getpid())},
        {'%', "%"}};
    std::string path;
    for (std::size_t at = 0; at < pattern.size(); ++at) {
        if (pattern[at] != '%') {
            path += pattern[at];
            continue;
        }
        const auto field = ++at < pattern.size() ? fields.find(pattern[at]) : fields.end();
        if (field == fields.end()) return failure("after % comes h (host), j (job), r (rank), p (pid) or %");
        path += field->second;
    }
    return path;
}

/// Found out now, and not after a week's run.
Result<std::string> writable_path(const std::string& option, std::string_view pattern, const std::string& host,
                                  const Variables& variables) {
    auto path = expand_path(pattern, host, variables);
    if (!path) return failure(option + ": " + path.error().message);
    if (const auto writable = path->empty() ? Result<>{} : can_replace_file(*path); !writable)
        return failure(option + " " + writable.error().message);
    return path;
}

/// Where the reports go, while the program runs and afterwards.
struct Reporter {
    const RunOptions& options;
    Policy policy;
    std::string file;         ///< for --report
    std::string output_file;  ///< for --output
    RuleSet rules;
    std::string told{};

    [[nodiscard]] Diagnosis diagnose(const Trace& trace, const Machine* machine) const {
        logs::LogReader reader(rules);
        reader.read("output", trace.output);
        Log output = reader.finish();
        output.is_traced = true;
        return diagnose_run(trace, std::move(output), machine, policy);
    }

    [[nodiscard]] std::string in_format(const Trace& trace, const Diagnosis& diagnosis) const {
        if (options.output.is("json")) return run_json(trace, diagnosis);
        return options.output.is("html") ? run_html(trace, diagnosis) : run_text(trace, diagnosis, {});
    }

    [[nodiscard]] bool has_files() const { return !file.empty() || !output_file.empty(); }

    Result<> save(const Trace& trace, const Diagnosis& diagnosis) const {
        const auto report = file.empty() ? Result<>{} : replace_file(file, run_json(trace, diagnosis));
        const auto output = output_file.empty() ? Result<>{} : replace_file(output_file, in_format(trace, diagnosis));
        if (!report) return failure("--report " + report.error().message);
        return output ? output : failure("--output " + output.error().message);
    }

    /// What was told while the program lingered is not told again.
    void print(const Trace& trace, const Diagnosis& diagnosis) {
        const bool is_repeat =
            diagnosis.findings.size() == 1 && diagnosis.findings.front().summary == told && !trace.stall;
        told = diagnosis.findings.empty() ? "" : diagnosis.findings.front().summary;
        // A page comes only once, at the end.
        const bool is_formatted =
            output_file.empty() && (options.output.is("json") || (options.output.is("html") && trace.exit));
        const std::string text = is_formatted
                                     ? in_format(trace, diagnosis)
                                     : run_text(trace, diagnosis, Style::for_descriptor(STDERR_FILENO), is_repeat);
        std::ignore = write_all(STDERR_FILENO, text, "standard error");
    }
};

/// A program can hang for minutes after the failure that dooms it, while its other ranks wait.
class LingeringFailure {
public:
    /// Whether it is time to look for one.
    bool is_due(bool has_news) {
        if (has_news && !due_ && !was_told_) due_ = after_seconds(seconds_to_exit);
        if (!due_ || Clock::now() < *due_) return false;
        due_.reset();
        return true;
    }
    /// Whether there is one, which is told only once.
    bool claim(const Diagnosis& diagnosis) {
        const Finding* first = diagnosis.verdict == Verdict::error ? diagnosis.findings.data() : nullptr;
        if (first == nullptr || first->outcome != Outcome::fatal || !first->when || !first->when->time) return false;
        const double seconds_left = *first->when->time + seconds_to_exit - wall_clock();
        was_told_ = seconds_left <= 0;
        if (!was_told_) due_ = after_seconds(seconds_left);
        return was_told_;
    }

private:
    static constexpr double seconds_to_exit = 10;
    std::optional<Deadline> due_;
    bool was_told_ = false;
};

/// Under --stall. A job that is only slow can come to hang later, so it is looked at again and again.
class StallWatch {
public:
    explicit StallWatch(double seconds) : seconds_(seconds) {}

    /// Says whether there is a stall to tell of.
    bool look(Watcher& watcher, Trace& trace, int first_pid) {
        const bool is_stalled = seconds_ > 0 && watcher.is_stalled(seconds_);
        const bool was_stalled = trace.stall && !trace.stall->passed;
        // A signal that ends a stall by ending the program has not resolved it.
        if (was_stalled && !is_stalled && watcher.has_moved_since(trace.stall->time)) trace.stall->passed = true;
        if (!is_stalled || (was_stalled && (!next_look_ || Clock::now() < *next_look_))) return false;
        watcher.read_into(trace, first_pid);
        Stall stall{wall_clock(), trace.processes, jobs_of(watcher.journals(), trace.host),
                    inspect_descendants({.pids = {first_pid}, .rounds = {std::min(seconds_, 2.0)}})};
        next_look_ = is_only_slow(stall) ? std::optional(after_seconds(seconds_)) : std::nullopt;
        // It may have ended while it was looked at.
        watcher.look();
        stall.passed = !watcher.is_stalled(seconds_) && watcher.has_moved_since(stall.time);
        if (!watcher.is_stalled(seconds_)) stall.inspection = {};
        trace.stall = std::move(stall);
        return !was_stalled || !next_look_;
    }

private:
    double seconds_;
    std::optional<Deadline> next_look_;
};

/// The program stands still meanwhile, and would seem to hang. A line that erases itself could erase the program's.
class CoreDumpNotice {
public:
    void look(const Watcher& watcher) {
        if (was_told_ || !watcher.awaits_core_dump()) return due_.reset();
        if (!due_) due_ = after_seconds(1);
        was_told_ = Clock::now() >= *due_;
        if (was_told_ && isatty(STDERR_FILENO) != 0)
            complain("a kernel has faulted. Please wait: the driver can take a minute or two to say where");
    }

private:
    std::optional<Deadline> due_;
    bool was_told_ = false;
};

void follow(Program& program, Watcher& watcher, JobWatch& jobs, Reporter& reporter, Trace& trace) {
    constexpr double seconds_between_looks = 0.2;
    bool has_saved_failure = false;
    LingeringFailure lingering;
    StallWatch stalls(reporter.options.trace.stall_seconds);
    CoreDumpNotice core_dump;
    while (true) {
        const int signal = program.wait(seconds_between_looks);
        const double now = wall_clock();
        const bool has_news = watcher.look();
        if (program.wait_status()) {
            if (trace.stall && !trace.stall->passed) trace.stall->passed = *program.wait_status() == 0;
            return;
        }
        core_dump.look(watcher);
        const bool has_mismatch = jobs.observe(watcher.journals(), now, trace);
        const bool begins_stall = !trace.mismatch && stalls.look(watcher, trace, program.pid());
        const bool may_save = reporter.has_files() && (signal == SIGTERM || (has_news && !has_saved_failure));
        const bool may_linger = lingering.is_due(has_news);
        if (!has_mismatch && !begins_stall && !may_save && !may_linger) continue;

        watcher.read_into(trace, program.pid());
        const Diagnosis diagnosis = reporter.diagnose(trace, nullptr);
        if (has_mismatch || begins_stall || (may_linger && lingering.claim(diagnosis)))
            reporter.print(trace, diagnosis);
        const bool has_failure = diagnosis.verdict == Verdict::error;
        if (begins_stall || signal == SIGTERM || has_failure) std::ignore = reporter.save(trace, diagnosis);
        has_saved_failure = has_failure && !begins_stall;
    }
}

/// An error with an errno is the command's own failure to start.
Result<> trace_program(Reporter& reporter, const Variables& variables, Trace& trace) {
    Program program;  // first, so that no signal ends us while there is a folder
    const auto folder = TraceFolder::create(reporter.options.trace, variables);
    if (!folder) return failure(folder.error().message);
    trace.caches_off = (*folder)->caches_off();
    std::optional<Answers> answers;
    if (const std::string& where = reporter.options.answer_folder; !where.empty()) {
        answers.emplace(where, [&](const Trace& part) { return reporter.diagnose(part, nullptr); });
        if (const auto written = answers->write(trace); !written) return failure(written.error().message);
    }
    auto started = program.start(trace.command, (*folder)->environment(variables), [&] { (*folder)->remove(); });
    if (!started) return started;
    if (!reporter.file.starts_with("/dev/") && !reporter.output_file.starts_with("/dev/")) Program::leave_streams();

    Watcher watcher(**folder);
    std::optional<live::LineSampler> sampler;
    JobWatch jobs([&](int pid) { return (sampler ? *sampler : sampler.emplace()).line_of(pid); });
    answers ? answers->follow(program, watcher, trace) : follow(program, watcher, jobs, reporter, trace);
    trace.exit = exit_of(*program.wait_status());
    const ProgressTicker progress("the program has ended; reading its trace", ProgressLine::Start::on_next_line);
    jobs.observe(watcher.journals(), wall_clock(), trace);
    watcher.read_into(trace, program.pid());
    std::erase_if(trace.caches_off, [&](const std::string& name) { return holds(trace.totals.caches_on, name); });
    trace.untraced = find_untraced(*(*folder)->session(), trace, program.pid(), variables);
    if (answers) std::ignore = answers->write(trace);
    return {};
}

std::optional<Machine> check_machine(const Trace& trace, Variables variables) {
    const auto wanted = check_wanted_for(trace);
    if (!wanted) return std::nullopt;
    if (const TracedProcess* process = wanted->as_seen_by) {
        for (const char* name : tracer::recorded_variables) variables.values.erase(name);
        variables.values.insert(process->variables.values.begin(), process->variables.values.end());
    }
    ProgressLine progress(ProgressLine::Start::on_next_line);
    auto machine = snapshot_with(variables, wanted->passive ? Strings{"--passive"} : Strings{},
                                 [&] { progress.show("the program has ended; checking this machine"); });
    return machine ? std::optional(std::move(*machine)) : std::nullopt;
}

Result<int> run(RunOptions& options) {
    options.trace.guard = options.trace.guard || !options.trace.fence.empty();
    if (options.command.empty()) return failure("run needs a command: cuwhy run -- COMMAND");
    if (options.trace.keep_pools && !options.trace.guard) return failure("--keep-pools goes with --guard or --fence");
    const auto settings = options.settings.load();
    if (!settings) return failure(settings.error());
    const Variables variables = own_variables();
    Trace trace;
    trace.command = options.command;
    trace.host = host_name();
    trace.guard = options.trace.guard;
    trace.fence = options.trace.fence;
    trace.wants_peak = options.trace.memory;
    const auto file = writable_path("--report", options.report, trace.host, variables);
    if (!file) return failure(file.error());
    const std::string& output = options.output.file;
    const auto output_file = writable_path("--output", output == "-" ? "/dev/stdout" : output, trace.host, variables);
    if (!output_file) return failure(output_file.error());

    auto rules = logs::add_site_rules(built_in_rules(), settings->rules);
    if (!rules) return failure(rules.error());

    Reporter reporter{options, settings->policy, *file, *output_file, std::move(*rules)};
    if (const auto traced = trace_program(reporter, variables, trace); !traced) {
        if (traced.error().system_code == 0) return failure(traced.error());
        complain(traced.error().message);
        return exit_code_for_exec(traced.error().system_code);
    }
    const auto machine = options.answer_folder.empty() ? check_machine(trace, variables) : std::nullopt;
    const Diagnosis diagnosis = reporter.diagnose(trace, machine ? &*machine : nullptr);
    if (const auto saved = reporter.save(trace, diagnosis); !saved) complain(saved.error().message);
    if (options.answer_folder.empty()) reporter.print(trace, diagnosis);
    if (options.error_exit_code != 0 && diagnosis.verdict == Verdict::error) return options.error_exit_code;
    if (trace.exit->by_signal) die_of(trace.exit->value);
    return trace.exit->value;
}

}  // namespace

Command run_command() {
    const auto options = std::make_shared<RunOptions>();
    Command command{
        .name = "run",
        .summary = "Run a program, and say what went wrong first in it",
        .examples = {"cuwhy run -- python train.py", "cuwhy run --guard -- pytest tests   # also find overruns",
                     "srun cuwhy run --stall 300 --report cuwhy-%j-%h-%r.json -- ./app"},
        .options =
            {{"--guard", "", "Find kernels that write just outside an allocation", &options->trace.guard},
             {"--fence",
              "",
              "Also find reads and distant writes past the end, and use after free; --fence=before watches the start",
              &options->trace.fence,
              {"after", "before"}},
             {"--keep-pools", "", "With --guard or --fence, leave the frameworks' allocators as they are",
              &options->trace.keep_pools},
             {"--memory", "", "Also show which lines held the GPU's memory at its peak", &options->trace.memory},
             {"--no-read-output", "", "Judge from the trace alone, and leave the program's output unread",
              &options->trace.no_read_output},
             {"--stall", "SECONDS", "Report when the program makes no progress for this long",
              &options->trace.stall_seconds},
             {"--report", "FILE", "Also write JSON here; %h is the host, %j the job, %r the rank, %p the pid",
              &options->report},
             {"-o,--output", "FILE", "Write the chosen format here, and text to the terminal; % works as in --report",
              &options->output.file},
             {"--answer-in", "FOLDER", "", &options->answer_folder},
             {"--error-exitcode", "N", "Exit with this if an error is found", &options->error_exit_code}},
        .run = [options] { return run(*options); },
        .failure_code = exit_code::wrapper_failed,
        .program = &options->command,
        .is_wrapper = true};
    append(command.options, format_options(options->output, {"html"}));
    append(command.options, settings_options(options->settings));
    return command;
}

}  // namespace cuwhy
