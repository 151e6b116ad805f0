#include "report/json_reader.hpp"

#include <nlohmann/json.hpp>

#include "base/format.hpp"
#include "base/json_text.hpp"

namespace cuwhy {
namespace {

using Json = nlohmann::ordered_json;

template <typename Enum>
Enum read_name(const Json& object, const char* key, Enum last) {
    const auto name = object.at(key).get<std::string>();
    for (int value = 0; value < static_cast<int>(last); ++value) {
        if (name_of(static_cast<Enum>(value)) == name) return static_cast<Enum>(value);
    }
    return last;
}

Strings read_steps(const Json& object, const char* key) {
    Strings steps;
    for (const auto& step : object.value(key, Strings{})) {
        for (const auto line : split(step, '\n')) steps.emplace_back(line);
    }
    return steps;
}

/// Every format prints an id as it is.
std::string read_id(const Json& object) {
    constexpr std::size_t longest = 64;
    auto id = object.at("id").get<std::string>().substr(0, longest);
    std::ranges::replace_if(id, [](char c) { return (c < 'a' || c > 'z') && !is_digit(c); }, '-');
    return id;
}

Finding read_finding(const Json& object, const std::string& name) {
    const Json subject = object.value("subject", Json::object());
    Finding finding{.id = read_id(object),
                    .severity = read_name(object, "severity", Severity::note),
                    .confidence = read_name(object, "confidence", Confidence::possible),
                    .owner = read_name(object, "owner", Owner::vendor),
                    .summary = object.at("summary").get<std::string>(),
                    .evidence = {{Source::log, "from the report " + name}},
                    .fix = read_steps(object, "fix"),
                    .workaround = read_steps(object, "workaround"),
                    .subject = {.gpu = subject.value("gpu", ""), .host = subject.value("host", "")}};
    if (object.contains("action")) finding.action = read_name(object, "action", Action::replace);
    if (subject.contains("rank")) finding.subject.rank = subject["rank"].get<int>();
    if (subject.contains("process")) finding.subject.process = subject["process"].get<int>();
    for (const auto& item : object.at("evidence"))
        finding.evidence.push_back({read_name(item, "source", Source::log), item.at("text").get<std::string>()});
    for (const auto& item : object.value("consequences", Json::array())) {
        finding.consequences.push_back({item.at("id").get<std::string>(), item.at("summary").get<std::string>()});
    }
    return finding;
}

}  // namespace

bool is_json_report(std::string_view start) {
    const std::string_view head = trim(start).substr(0, 120);
    return head.starts_with('{') && contains(head, "\"schema\"") && contains(head, "\"verdict\"");
}

Result<Findings> read_json_report(std::string_view text, std::size_t file, const std::string& name) {
    const auto report = parse_json(text);
    if (!report) return failure(formatted("{}: damaged report: {}", name, report.error().message));
    try {
        if (report->at("schema") != 1) return failure(name + ": this report is of a newer cuwhy; upgrade this one");
        Findings findings;
        for (const auto& object : report->at("findings")) {
            Origin& origin = findings.emplace_back(read_finding(object, name)).origin.emplace();
            origin.file = file;
            origin.line = findings.size();
            if (object.contains("time")) origin.time = findings.back().time = object["time"].get<double>();
        }
        return findings;
    } catch (const Json::exception& error) {
        return failure(formatted("{}: damaged report: {}", name, std::string_view(error.what())));
    }
}

}  // namespace cuwhy
