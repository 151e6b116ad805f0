#include <sys/stat.h>

#include <memory>
#include <mutex>
#include <thread>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/format.hpp"
#include "base/host_list.hpp"
#include "base/progress_ticker.hpp"
#include "base/ranges.hpp"
#include "commands/shared.hpp"
#include "diagnose/check.hpp"
#include "diagnose/compare/laggards.hpp"
#include "facts/codec.hpp"
#include "facts/queries.hpp"
#include "facts/stored.hpp"
#include "report/active.hpp"
#include "report/comparison.hpp"
#include "report/html/reports.hpp"

namespace cuwhy {
namespace {

struct CompareOptions {
    Strings paths;
    std::string expected;
    SettingsOptions settings;
    OutputOptions output;
};

/// A folder stands for the .json files in it, or for all of its files if there are none, as `clush --outdir` names
/// them.
Strings snapshot_files(const Strings& paths) {
    Strings files;
    for (const auto& path : paths) {
        auto names = list_folder(path);
        if (!names) {
            files.push_back(path);
            continue;
        }
        const bool has_json =
            std::ranges::any_of(*names, [](const std::string& name) { return name.ends_with(".json"); });
        for (const auto& name : *names) {
            if (!name.starts_with('.') && (!has_json || name.ends_with(".json")))
                files.push_back(join_path(path, name));
        }
    }
    return files;
}

/// A pipe or a device may never end, so it is read only where the user has named it.
bool is_stray_special_file(const std::string& file, const Strings& named) {
    struct stat status{};
    return stat(file.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !holds(named, file);
}

/// A pseudonym tells nobody which node it is, but the file's name may.
std::string name_in_fleet(const Machine& machine, const std::string& file) {
    const std::string name = node_name(machine);
    return machine.visit.masked == true || name.empty() ? snapshot_stem(file) : name;
}

Result<Examined> examine_report(std::string_view text, const std::string& file, const Policy& policy) {
    auto node = read_test_json(text, file);
    if (!node) return node;
    if (node->name.empty()) node->name = snapshot_stem(file);
    node->diagnosis.findings = apply_policy(std::move(node->diagnosis.findings), policy);
    return node;
}

Result<Examined> examine_file(const std::string& file, const Policy& policy) {
    // One odd file must not end the whole comparison, as an exception on a worker thread would.
    try {
        const auto text = read_input(file, largest_snapshot);
        if (!text) return failure(text.error());
        const std::string utf8 = as_utf8(*text);
        const Stored stored = only_stored(utf8);
        if (stored.kind == Stored::Kind::report) return examine_report(stored.json, file, policy);
        const auto machine = read_snapshot(stored.json);
        if (!machine) return failure(file + ": " + machine.error().message);
        return Examined{name_in_fleet(*machine, file), profile_of(*machine), diagnose_machine(*machine, policy)};
    } catch (const std::exception& error) {
        return failure(formatted("{}: it could not be judged: {}", file, std::string_view(error.what())));
    }
}

Result<int> report(const auto& comparison, const OutputOptions& output) {
    const std::string text = output.is("json")   ? comparison_json(comparison)
                             : output.is("html") ? comparison_html(comparison)
                                                 : comparison_text(comparison, output.style());
    return output.write(text).map([&] { return exit_code_of(comparison.diagnosis.verdict); });
}

Result<int> compare_two(const Strings& files, const Policy& policy, const OutputOptions& output) {
    auto first = examine_file(files[0], policy);
    if (!first) return failure(first.error());
    auto second = examine_file(files[1], policy);
    if (!second) return failure(second.error());
    // Often both are of one host, so they go by the names that the user gave them.
    const bool same_stem = snapshot_stem(files[0]) == snapshot_stem(files[1]);
    first->name = same_stem ? files[0] : snapshot_stem(files[0]);
    second->name = same_stem ? files[1] : snapshot_stem(files[1]);
    return report(compare_pair(*first, *second, policy), output);
}

FleetComparison compare_many(const Strings& files, const Strings& named, const Policy& policy,
                             const Strings& expected) {
    constexpr unsigned most_threads = 8;
    ProgressTicker progress("");
    Fleet fleet;
    std::vector<Unchecked> unreadable;
    std::mutex results;
    std::mutex taking;
    std::size_t next = 0;
    // Under one lock, so that the count that is shown never goes back.
    const auto take = [&] {
        const std::scoped_lock lock(taking);
        if (next < files.size()) progress.set(formatted("comparing {} of {} files", next + 1, files.size()));
        return next++;
    };
    const auto work = [&] {
        for (std::size_t at = take(); at < files.size(); at = take()) {
            auto node = is_stray_special_file(files[at], named) ? failure("not a regular file")
                                                                : examine_file(files[at], policy);
            const std::scoped_lock lock(results);
            if (node) {
                fleet.add(files[at], std::move(*node));
                continue;
            }
            const std::string& why = node.error().message;
            unreadable.push_back(
                {files[at], why.starts_with(files[at] + ": ") ? why.substr(files[at].size() + 2) : why});
        }
    };
    std::vector<std::jthread> helpers;
    try {
        while (helpers.size() + 1 < std::min(std::thread::hardware_concurrency(), most_threads))
            helpers.emplace_back(work);
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): under a limit on threads, fewer will do
    }
    work();
    helpers.clear();
    fleet.judge_speeds(policy);
    return fleet.compare(std::move(unreadable), expected);
}

Result<int> run(const CompareOptions& options) {
    const auto settings = options.settings.load();
    if (!settings) return failure(settings.error());
    const auto expected = expand_hosts(options.expected);
    if (!expected) return failure("--expect: " + expected.error().message);
    const Strings files = snapshot_files(options.paths);
    if (files == options.paths && files.size() < 2) {
        if (const auto only = files.empty() ? Examined{} : examine_file(files[0], settings->policy); !only)
            return failure(only.error());
        return failure("name two snapshots, or a folder of them; `cuwhy snapshot -o FILE` makes one");
    }
    if (files.empty()) return failure("there is no snapshot in " + join(options.paths, ", "));
    if (files == options.paths && files.size() == 2 && expected->empty())
        return compare_two(files, settings->policy, options.output);
    const FleetComparison fleet = compare_many(files, options.paths, settings->policy, *expected);
    return report(fleet, options.output).map([&](int code) { return fleet.nodes == 0 ? exit_code::bad_usage : code; });
}

}  // namespace

Command compare_command() {
    const auto options = std::make_shared<CompareOptions>();
    Command command{
        .name = "compare",
        .summary = "Say what differs between two snapshots, or which nodes of a fleet are odd",
        .examples = {"cuwhy compare good.json bad.json", "cuwhy compare snapshots/ --expect 'gpu[001-128]'"},
        .options = {{"snapshots", "SNAPSHOT_OR_FOLDER", "Made by `cuwhy snapshot` or `cuwhy test --json`",
                     &options->paths},
                    {"--expect", "HOSTS", "List those of these hosts that have no snapshot", &options->expected}},
        .run = [options] { return run(*options); }};
    append(command.options, settings_options(options->settings));
    append(command.options, format_options(options->output, {"html"}));
    command.options.push_back(output_option(options->output));
    return command;
}

}  // namespace cuwhy
