#include "report/json.hpp"

#include <nlohmann/json.hpp>

#include "base/json_text.hpp"
#include "facts/codec.hpp"

namespace cuwhy {
namespace {

using Json = nlohmann::ordered_json;

constexpr int schema = 1;

/// Each instruction with the lines to paste that follow it.
Json steps_list(const Steps& steps, const Place& place) {
    Json list = Json::array();
    for (const auto& step : render_steps(steps, place)) {
        if (step.starts_with("  ") && !list.empty()) {
            list.back() = list.back().get<std::string>() + "\n" + step;
        } else {
            list.push_back(step);
        }
    }
    return list;
}

Json location_object(const Location& location) {
    Json object = {{"file", location.file}, {"line", location.line}, {"function", location.function}};
    if (!location.code.empty()) object["code"] = location.code;
    if (!location.library_call.empty()) object["library_call"] = location.library_call;
    return object;
}

Json who_object(const Who& who) {
    Json object = Json::object();
    if (!who.gpu.empty()) object["gpu"] = who.gpu;
    if (!who.host.empty()) object["host"] = who.host;
    if (who.rank) object["rank"] = *who.rank;
    if (who.process) object["process"] = *who.process;
    return object;
}

void add_position(Json& object, const Diagnosis& diagnosis, std::size_t file, std::uint64_t line) {
    object["line"] = line;
    const std::string name = diagnosis.history ? diagnosis.history->name_of(file) : "";
    if (!name.empty()) object["file"] = name;
}

Json event_object(const Consequence& event, const Diagnosis& diagnosis) {
    Json object = {{"id", event.id.name()}, {"summary", event.summary}, {"outcome", name_of(event.outcome)}};
    object.update(who_object(event.who));
    if (!event.when) return object;
    object["attempt"] = event.when->attempt;
    if (event.when->is_logged) add_position(object, diagnosis, event.when->file, event.when->line);
    if (!event.when->is_logged && event.when->time) object["time"] = *event.when->time;
    return object;
}

Json ending_object(const JobEnding& ending, const Diagnosis& diagnosis) {
    Json object = {{"kind", name_of(ending.kind)}};
    if (!ending.text.empty()) object["text"] = ending.text;
    if (ending.when) add_position(object, diagnosis, ending.when->file, ending.when->line);
    if (ending.rank) object["rank"] = *ending.rank;
    if (ending.location) object["location"] = location_object(*ending.location);
    return object;
}

Json finding_object(const Finding& finding, const Diagnosis& diagnosis) {
    Json object = {{"id", finding.id.name()},
                   {"severity", name_of(finding.severity)},
                   {"confidence", name_of(finding.confidence)},
                   {"owner", name_of(finding.owner)},
                   {"summary", finding.summary},
                   {"evidence", Json::array()},
                   {"fix", steps_list(finding.fix, diagnosis.place)}};
    for (const auto& item : finding.evidence) {
        Json& entry =
            object["evidence"].emplace_back(Json{{"text", item.one_line()}, {"source", name_of(item.source)}});
        if (item.line != 0) entry["line"] = item.line;
        if (!item.file.empty()) entry["file"] = item.file;
    }
    if (finding.action) object["action"] = name_of(*finding.action);
    if (!finding.workaround.empty()) object["workaround"] = steps_list(finding.workaround, diagnosis.place);
    if (finding.subject != Who{}) object["subject"] = who_object(finding.subject);
    if (finding.spread.ranks.size() > 1) object["subject"]["ranks"] = finding.spread.ranks;
    if (finding.spread.hosts.size() > 1) object["subject"]["hosts"] = finding.spread.hosts;
    if (finding.is_from_ranks) object["from_ranks"] = true;
    if (finding.location) object["location"] = location_object(*finding.location);
    for (const auto& one : finding.consequences)
        object["consequences"].push_back({{"id", one.id.name()}, {"summary", one.summary}});
    if (!finding.when) return object;
    if (!finding.when->is_logged && finding.when->time) object["time"] = *finding.when->time;
    object["count"] = finding.spread.count;
    object["events"].push_back(
        event_object({finding.id, finding.summary, finding.subject, finding.when, finding.outcome}, diagnosis));
    for (const auto& one : finding.consequences) object["events"].push_back(event_object(one, diagnosis));
    return object;
}

}  // namespace

Json diagnosis_object(const Diagnosis& diagnosis) {
    Json report = {{"schema", schema},
                   {"verdict", name_of(diagnosis.verdict)},
                   {"findings", Json::array()},
                   {"unchecked", Json::array()}};
    for (const auto& finding : diagnosis.findings) report["findings"].push_back(finding_object(finding, diagnosis));
    for (const auto& [what, why, source] : diagnosis.unchecked)
        report["unchecked"].push_back({{"what", what}, {"why", why}});
    if (!diagnosis.ignored.empty()) report["ignored"] = names_of(diagnosis.ignored);
    for (const auto& job : diagnosis.ranks) report["ranks"].push_back(write_ranks(job));
    if (!diagnosis.history) return report;
    report["ending"] = ending_object(diagnosis.history->ending, diagnosis);
    for (const auto& attempt : diagnosis.history->earlier) {
        Json& object = report["earlier_attempts"].emplace_back(Json{{"is_boot", attempt.is_boot}});
        add_position(object, diagnosis, attempt.file, attempt.first_line);
        object["ending"] = ending_object(attempt.ending, diagnosis);
    }
    return report;
}

std::string diagnosis_json(const Diagnosis& diagnosis) {
    return dump_json(diagnosis_object(diagnosis), 2) + "\n";
}

std::string causes_json(std::span<const CatalogueEntry> entries) {
    Json report = {{"schema", schema}, {"causes", Json::array()}};
    for (const auto& [id, family, cause] : entries) {
        report["causes"].push_back({{"id", CauseId(id).name()},
                                    {"family", name_of(family)},
                                    {"title", cause->title},
                                    {"symptoms", cause->symptoms},
                                    {"explanation", cause->explanation},
                                    {"remedy", cause->remedy},
                                    {"quiet_when", cause->quiet_when}});
    }
    return dump_json(report, 2) + "\n";
}

}  // namespace cuwhy
