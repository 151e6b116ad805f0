#include "report/prometheus.hpp"

#include <ctime>
#include <map>

#include "analysis/active/speeds.hpp"
#include "base/format.hpp"
#include "facts/active_queries.hpp"
#include "facts/queries.hpp"

namespace cuwhy {
namespace {

/// Values by their labels, so that none is repeated.
using Series = std::map<std::string, std::int64_t>;

std::string labels(std::initializer_list<std::pair<std::string_view, std::string_view>> pairs) {
    Strings parts;
    for (const auto& [name, value] : pairs) {
        std::string escaped;
        for (const char c : printable(value)) {
            if (c == '\\' || c == '"') escaped += '\\';
            escaped += c;
        }
        parts.push_back(formatted("{}=\"{}\"", name, escaped));
    }
    return "{" + join(parts, ",") + "}";
}

std::string gauge(std::string_view name, std::string_view help, const Series& series) {
    if (series.empty()) return "";
    std::string text = formatted("# HELP cuwhy_{0} {1}\n# TYPE cuwhy_{0} gauge\n", name, help);
    for (const auto& [label_set, value] : series) text += formatted("cuwhy_{}{} {}\n", name, label_set, value);
    return text;
}

Series time_of(const Visit& visit) {
    std::tm parts{};
    if (strptime(visit.time.c_str(), "%Y-%m-%dT%H:%M:%SZ", &parts) == nullptr) return {};
    return {{"", timegm(&parts)}};
}

std::string test_gauges(const Machine& machine) {
    if (!machine.test) return "";
    Series speeds;
    Series ceilings;
    for (const auto& gpu : machine.test->gpus) {
        for (const Speed& speed : speeds_of(machine, gpu).speeds) {
            const std::string key = labels({{"gpu", gpu.uuid}, {"measure", name_of(speed.measure)}});
            speeds[key] = static_cast<std::int64_t>(speed.per_second);
            if (speed.ceiling) ceilings[key] = static_cast<std::int64_t>(*speed.ceiling);
        }
    }
    return gauge("test_speed", "The bytes or operations a second that the test reached.", speeds) +
           gauge("test_ceiling", "The most that the GPU's design or link allows, in the same unit.", ceilings);
}

}  // namespace

std::string check_prometheus(const Machine& machine, const Diagnosis& diagnosis) {
    Series verdicts;
    for (const auto verdict : {Verdict::error, Verdict::unknown, Verdict::warning, Verdict::ok})
        verdicts[labels({{"verdict", name_of(verdict)}})] = verdict == diagnosis.verdict ? 1 : 0;
    // A summary holds counts and pids, so as a label it would start a new series at each check.
    Series findings;
    for (const auto& finding : diagnosis.findings) {
        findings[labels({{"cause", finding.id.name()},
                         {"severity", name_of(finding.severity)},
                         {"confidence", name_of(finding.confidence)},
                         {"gpu", finding.subject.gpu},
                         {"action", finding.action ? name_of(*finding.action) : ""}})] = 1;
    }
    Series unchecked;
    for (const auto& entry : diagnosis.unchecked) unchecked[labels({{"what", entry.what}})] = 1;
    Series gpus;
    if (machine.probes.nvml && machine.probes.nvml->report.complete) gpus[""] = std::ssize(nvml_gpus(machine));
    Series driver;
    if (const std::string version = module_version(machine); !version.empty())
        driver[labels({{"version", version}})] = 1;

    return gauge("verdict", "1 for the verdict of the last check, 0 for the others.", verdicts) +
           gauge("finding", "1 for each cause found; `cuwhy causes CAUSE` explains it.", findings) +
           gauge("unchecked", "1 for each thing that could not be checked.", unchecked) +
           gauge("gpus", "The GPUs that NVML could open.", gpus) +
           gauge("driver_info", "The release of the loaded kernel module.", driver) +
           gauge("last_check_timestamp_seconds", "When the last check began.", time_of(machine.visit)) +
           test_gauges(machine);
}

}  // namespace cuwhy
