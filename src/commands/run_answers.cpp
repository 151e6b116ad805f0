#include "commands/run_answers.hpp"

#include <nlohmann/json.hpp>

#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "base/json_text.hpp"
#include "report/text.hpp"

namespace cuwhy {

void Answers::follow(Program& program, Watcher& watcher, Trace& trace) {
    constexpr double seconds_between_looks = 0.2;
    while (!program.wait_status()) {
        program.wait(seconds_between_looks);
        look(watcher, trace, program.pid());
    }
    judged_.clear();
}

void Answers::look(Watcher& watcher, Trace& trace, int first_pid) {
    constexpr std::string_view question = "ask-";
    // First, so that the answer covers all that came before each question.
    Strings asked = list_folder(folder_).value_or(Strings{});
    std::erase_if(asked, [&](const std::string& name) { return !name.starts_with(question); });
    has_news_ = watcher.look() || has_news_;
    if (asked.empty()) return;
    for (const auto& name : asked) {
        std::string text = FileTree().text(join_path(folder_, name));
        if (text.empty()) continue;
        assertions_[name.substr(question.size())] = std::move(text);
        has_news_ = true;
    }
    // A failure that is repeated is only counted, which is no news to the watcher.
    if (has_news_ || !judged_.empty()) {
        if (std::exchange(has_news_, false)) judged_.clear();
        watcher.read_into(trace, first_pid);
        std::ignore = write(trace);
    }
    for (const auto& name : asked) unlink(join_path(folder_, name).c_str());
}

const Diagnosis& Answers::judge(const Trace& trace, const TracedProcess& process, const Incident* incident) {
    const auto [entry, is_new] = judged_.try_emplace({process.pid, incident != nullptr ? incident->time : 0});
    if (!is_new) return entry->second;
    Trace part;
    part.command = {"COMMAND"};
    part.guard = trace.guard;
    part.fence = trace.fence;
    part.caches_off = trace.caches_off;
    part.totals = trace.totals;
    TracedProcess& alone = part.processes.emplace_back(process);
    alone.incidents.clear();
    if (incident != nullptr) {
        alone.incidents.push_back(*incident);
        alone.inside.clear();
        part.output = assertions_[process.variables.get("PYTEST_XDIST_WORKER")];
    }
    entry->second.findings = diagnose_(part).findings;
    // What only the output shows is of another failure.
    std::erase_if(entry->second.findings, [](const Finding& one) { return !one.subject.process; });
    return entry->second;
}

Result<> Answers::write(const Trace& trace) {
    auto failures = nlohmann::ordered_json::array();
    const auto add = [&](const TracedProcess& process, const Diagnosis& diagnosis, const Incident& incident) {
        if (diagnosis.findings.empty()) return;
        const Finding& finding = diagnosis.findings.front();
        failures.push_back({{"id", finding.id.name()},
                            {"severity", name_of(finding.severity)},
                            {"summary", finding.summary},
                            {"text", diagnosis_paragraphs(diagnosis, Style{}).front()},
                            {"process", process.pid},
                            {"worker", process.variables.get("PYTEST_XDIST_WORKER")},
                            {"driver_started", process.driver_started},
                            {"code", incident.code},
                            {"is_sticky", tracer::is_sticky(incident.code)},
                            {"time", incident.time},
                            {"count", incident.count},
                            {"ended_at", incident.object ? incident.object->ended_at : 0}});
    };
    for (const auto& process : trace.processes) {
        for (const auto& incident : process.incidents) add(process, judge(trace, process, &incident), incident);
        if (!process.running && !process.inside.empty())
            add(process, judge(trace, process, nullptr), process.stale_call.value_or(Incident{}));
    }
    const std::uint64_t lost = trace.totals.incidents_lost + trace.totals.records_lost + trace.totals.bypassed;
    std::string text =
        dump_json(nlohmann::ordered_json{{"pid", getpid()}, {"failures", std::move(failures)}, {"lost", lost}}, -1);
    if (text == written_) return {};
    written_ = std::move(text);
    return replace_file(join_path(folder_, "answer.json"), written_);
}

}  // namespace cuwhy
