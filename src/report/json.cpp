#include "report/json.hpp"

#include <nlohmann/json.hpp>

#include "base/json_text.hpp"

namespace cuwhy {
namespace {

using Json = nlohmann::ordered_json;

constexpr int schema = 1;

/// Each instruction with the lines to paste that follow it.
Json steps_list(const Strings& steps) {
    Json list = Json::array();
    for (const auto& step : steps) {
        if (step.starts_with("  ") && !list.empty()) {
            list.back() = list.back().get<std::string>() + "\n" + step;
        } else {
            list.push_back(step);
        }
    }
    return list;
}

Json finding_object(const Finding& finding) {
    Json object = {{"id", finding.id},
                   {"severity", name_of(finding.severity)},
                   {"confidence", name_of(finding.confidence)},
                   {"owner", name_of(finding.owner)},
                   {"summary", finding.summary},
                   {"evidence", Json::array()},
                   {"fix", steps_list(finding.fix)}};
    for (const auto& item : finding.evidence) {
        Json& entry =
            object["evidence"].emplace_back(Json{{"text", item.one_line()}, {"source", name_of(item.source)}});
        if (item.line != 0) entry["line"] = item.line;
        if (!item.file.empty()) entry["file"] = item.file;
    }
    if (finding.action) object["action"] = name_of(*finding.action);
    if (!finding.workaround.empty()) object["workaround"] = steps_list(finding.workaround);
    if (!finding.subject.gpu.empty()) object["subject"]["gpu"] = finding.subject.gpu;
    if (!finding.subject.host.empty()) object["subject"]["host"] = finding.subject.host;
    if (finding.subject.rank) object["subject"]["rank"] = *finding.subject.rank;
    if (finding.subject.process) object["subject"]["process"] = *finding.subject.process;
    if (finding.time) object["time"] = *finding.time;
    for (const auto& [id, summary] : finding.consequences)
        object["consequences"].push_back({{"id", id}, {"summary", summary}});
    return object;
}

}  // namespace

Json diagnosis_object(const Diagnosis& diagnosis) {
    Json report = {{"schema", schema},
                   {"verdict", name_of(diagnosis.verdict)},
                   {"findings", Json::array()},
                   {"unchecked", Json::array()}};
    for (const auto& finding : diagnosis.findings) report["findings"].push_back(finding_object(finding));
    for (const auto& [what, why] : diagnosis.unchecked) report["unchecked"].push_back({{"what", what}, {"why", why}});
    if (!diagnosis.ignored.empty()) report["ignored"] = diagnosis.ignored;
    return report;
}

std::string diagnosis_json(const Diagnosis& diagnosis) {
    return dump_json(diagnosis_object(diagnosis), 2) + "\n";
}

std::string causes_json(std::span<const CatalogueEntry> entries) {
    Json report = {{"schema", schema}, {"causes", Json::array()}};
    for (const auto& [family, cause] : entries) {
        report["causes"].push_back({{"id", cause->id},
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
