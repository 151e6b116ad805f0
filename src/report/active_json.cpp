#include <nlohmann/json.hpp>

#include <cmath>

#include "base/format.hpp"
#include "base/json_text.hpp"
#include "facts/active_queries.hpp"
#include "facts/queries.hpp"
#include "report/active.hpp"
#include "report/json.hpp"
#include "report/json_reader.hpp"

namespace cuwhy {
namespace {

using Json = nlohmann::ordered_json;

template <typename T>
void set_if_known(Json& object, const char* key, const std::optional<T>& value) {
    if (value) object[key] = *value;
}

Json speed_object(const Speed& speed) {
    Json object = {{"measure", name_of(speed.measure)}, {"per_second", std::round(speed.per_second)}};
    if (speed.ceiling) object["ceiling"] = std::round(*speed.ceiling);
    if (!speed.link.empty()) object["link"] = speed.link;
    if (!speed.excuse.empty()) object["excuse"] = speed.excuse;
    return object;
}

Json tested_object(const Machine& machine, const TestedGpu& gpu) {
    const GpuSpeeds speeds = speeds_of(machine, gpu);
    Json object = {{"ordinal", gpu.device.ordinal},     {"uuid", gpu.uuid},
                   {"name", gpu.device.name},           {"kind", speeds.kind},
                   {"complete", burn_is_complete(gpu)}, {"speeds", Json::array()}};
    set_if_known(object, "index", gpu.index);
    for (const Speed& speed : speeds.speeds) object["speeds"].push_back(speed_object(speed));
    if (!gpu.burn) return object;
    const BurnReport& report = gpu.burn->report;
    object["memory_total_bytes"] = report.total_bytes;
    object["memory_tested_bytes"] = report.tested_bytes;
    object["passes"] = report.passes;
    object["wrong_words"] = report.wrong_words.count;
    std::set<unsigned> sms;
    for (const auto& trial : report.arithmetic) {
        for (const auto& wrong : trial.wrong) {
            if (wrong.sm) sms.insert(*wrong.sm);
        }
    }
    object["wrong_sms"] = sms;
    set_if_known(object, "hottest_celsius", report.strain.hottest);
    set_if_known(object, "most_watts", report.strain.most_watts);
    set_if_known(object, "limit_watts", report.strain.limit_watts);
    set_if_known(object, "corrected_errors", report.strain.corrected_errors);
    return object;
}

Json transfer_object(const Copies& transfer) {
    Json object = {{"wrong_words", transfer.wrong_words.count}};
    if (transfer.per_second) object["per_second"] = std::round(*transfer.per_second);
    return object;
}

GpuSpeeds read_speeds(const Json& gpu) {
    GpuSpeeds result{gpu.contains("index") ? formatted("GPU {}", gpu["index"].get<unsigned>())
                                           : formatted("CUDA device {}", gpu.at("ordinal").get<int>()),
                     gpu.value("uuid", ""),
                     gpu.at("kind").get<std::string>(),
                     {}};
    for (const auto& speed : gpu.at("speeds")) {
        // A later release may measure more.
        const auto measure = grade_named(speed.at("measure").get<std::string>(), Measure::to_host);
        if (!measure) continue;
        result.speeds.push_back({*measure, std::max(0.0, speed.at("per_second").get<double>()), std::nullopt,
                                 speed.value("excuse", ""), speed.value("link", "")});
    }
    return result;
}

Examined read_tested_node(const Json& report, StoredReport stored) {
    const Json& test = report.at("test");
    Examined node{test.at("host").get<std::string>(), {}, {}};
    for (auto& finding : stored.findings) {
        finding.when.reset();
        finding.spread = {};
    }
    node.diagnosis.findings = std::move(stored.findings);
    node.diagnosis.verdict =
        grade_named(report.at("verdict").get<std::string>(), Verdict::ok).value_or(Verdict::unknown);
    node.diagnosis.unchecked = std::move(stored.unchecked);
    if (const std::string driver = test.value("driver", ""); !driver.empty())
        node.profile.traits.push_back({"driver", driver, 85});
    for (const auto& gpu : test.at("gpus")) {
        if (node.profile.model.empty()) node.profile.model = gpu.at("name").get<std::string>();
        node.speeds.push_back(read_speeds(gpu));
    }
    return node;
}

}  // namespace

std::string test_json(const Machine& machine, const Diagnosis& diagnosis) {
    const ActiveTest& test = *machine.test;
    Json object = {{"host", node_name(machine)},
                   {"driver", module_version(machine)},
                   {"seconds", std::round(test.seconds * 100) / 100},
                   {"gpus", Json::array()},
                   {"pairs", Json::array()}};
    for (const auto& gpu : test.gpus) object["gpus"].push_back(tested_object(machine, gpu));
    const LinksReport links = test.links ? test.links->report : LinksReport{};
    for (const auto& pair : links.pairs) {
        Json& entry =
            object["pairs"].emplace_back(Json{{"from", pair.from}, {"to", pair.to}, {"route", name_of(pair.route)}});
        entry.update(transfer_object(pair.transfer));
    }
    if (links.all_reduce && links.all_reduce->has_started) {
        object["all_reduce"] = transfer_object(links.all_reduce->transfer);
        object["all_reduce"]["nccl"] = links.all_reduce->version;
    }
    Json report = diagnosis_object(diagnosis);
    report["test"] = std::move(object);
    return dump_json(report, 2) + "\n";
}

Result<Examined> read_test_json(std::string_view text, const std::string& name) {
    const auto report = parse_json(text);
    if (!report) return failure(formatted("{}: damaged report: {}", name, report.error().message));
    auto stored = read_parsed_report(*report, 0, name);
    if (!stored) return failure(stored.error());
    if (!report->contains("test"))
        return failure(name + ": this report is not from `cuwhy test`; compare takes those, and snapshots");
    try {
        return read_tested_node(*report, std::move(*stored));
    } catch (const Json::exception& error) {
        return failure(formatted("{}: damaged report: {}", name, std::string_view(error.what())));
    }
}

}  // namespace cuwhy
