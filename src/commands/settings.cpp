#include "commands/settings.hpp"

#include <cerrno>

#include "actions/drain_plan.hpp"
#include "base/encoding.hpp"
#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "base/toml.hpp"
#include "diagnose/catalogue.hpp"

namespace cuwhy {
namespace {

tl::unexpected<Error> fault_at(const toml::node& node, std::string_view message) {
    return failure(formatted("line {}: {}", node.source().begin.line, message));
}

Result<> read_strings(const toml::node& node, std::string_view key, Strings& strings) {
    const auto* list = node.as_array();
    if (list == nullptr || !(list->empty() || list->is_homogeneous<std::string>())) {
        return fault_at(node, formatted("{} must be a list of quoted names, as in [\"a\", \"b\"]", key));
    }
    for (const auto& element : *list) strings.emplace_back(element.value_or(""));
    return {};
}

Result<> read_cause_ids(const toml::node& node, std::string_view key, CauseIds& ids) {
    Strings names;
    if (auto read = read_strings(node, key, names); !read) return read;
    for (const auto& name : names) {
        const auto cause = find_cause(name);
        if (!cause) return fault_at(node, cause.error().message);
        ids.push_back(*cause);
    }
    return {};
}

using KeyReader = std::function<Result<>(std::string_view key, const toml::node& value)>;

Result<> each_key(const toml::node& node, std::string_view name, const KeyReader& read_key) {
    const auto* table = node.as_table();
    if (table == nullptr) return fault_at(node, formatted("{0} must be a table, headed [{0}]", name));
    for (const auto& [key, value] : *table) {
        if (auto read = read_key(key.str(), value); !read) return read;
    }
    return {};
}

Result<> read_severity(std::string_view id, const toml::node& value, Policy& policy) {
    if (const auto cause = find_cause(id); !cause) return fault_at(value, cause.error().message);
    for (const auto severity : {Severity::error, Severity::warning, Severity::note}) {
        if (value.value<std::string_view>() != name_of(severity)) continue;
        policy.severities[CauseId::named(id)] = severity;
        return {};
    }
    return fault_at(value, formatted(R"(the severity of {} must be "error", "warning" or "note")", id));
}

Result<> read_seconds(const toml::node& value, std::string_view key, double& seconds) {
    constexpr double longest = 3600;
    seconds = value.is_number() ? value.value_or(-1.0) : -1.0;
    if (seconds >= 0 && seconds <= longest) return {};
    return fault_at(value, formatted("{} must be a number of seconds from 0 to {}", key, longest));
}

Result<> read_reap_key(std::string_view key, const toml::node& value, ReapPolicy& reap) {
    if (key == "grace_seconds") return read_seconds(value, key, reap.grace_seconds);
    if (key == "protect_commands") return read_strings(value, key, reap.protected_commands);
    if (key == "protect_users") return read_strings(value, key, reap.protected_users);
    return fault_at(
        value,
        formatted("unknown setting '{}' in [reap]; there are grace_seconds, protect_commands and protect_users", key));
}

Result<> read_test_key(std::string_view key, const toml::node& value, SlurmPolicy& slurm) {
    const double number = value.is_number() ? value.value_or(-1.0) : -1.0;
    if (key == "test_every_hours") {
        slurm.test_every_hours = number;
        return number >= 0 ? Result<>() : fault_at(value, "test_every_hours must be a number of hours, or 0 for never");
    }
    // Two tests must fit in the minute that Slurm gives a health check.
    constexpr double longest = 15;
    slurm.test_seconds = number;
    if (number > 0 && number <= longest) return {};
    return fault_at(value, formatted("test_seconds must be above 0 and at most {}", longest));
}

Result<> read_slurm_key(std::string_view key, const toml::node& value, SlurmPolicy& slurm) {
    if (key == "drain" && value.is_boolean()) {
        if (value.value_or(false)) slurm.drain_causes = usual_drain_causes();
        return {};
    }
    if (key == "drain") return read_cause_ids(value, key, slurm.drain_causes);
    if (key == "test_every_hours" || key == "test_seconds") return read_test_key(key, value, slurm);
    if (key == "command_timeout_seconds") return read_seconds(value, key, slurm.command_timeout_seconds);
    const std::string text = value.value_or("");
    if (key == "reap") {
        const Strings modes{"never", "job", "gpu"};
        if (!holds(modes, text)) return fault_at(value, R"(reap must be "never", "job" or "gpu")");
        slurm.reap = static_cast<ReapMode>(std::ranges::find(modes, text) - modes.begin());
    } else if (key == "resume") {
        if (!value.is_boolean()) return fault_at(value, "resume must be true or false");
        slurm.resume = value.value_or(false);
    } else if (key == "commands_folder") {
        if (!text.starts_with('/')) return fault_at(value, "commands_folder must be an absolute path");
        slurm.commands_folder = text;
    } else {
        return fault_at(value, formatted("unknown setting '{}' in [slurm]; there are reap, drain, resume, "
                                         "test_every_hours, test_seconds, commands_folder and command_timeout_seconds",
                                         key));
    }
    return {};
}

Result<> read_health_key(std::string_view key, const toml::node& value, HealthPolicy& health) {
    const std::map<std::string_view, unsigned*> numbers{{"expected_gpus", &health.expected_gpus},
                                                        {"retired_pages", &health.retired_pages},
                                                        {"pcie_replays_per_hour", &health.pcie_replays_per_hour},
                                                        {"recent_hours", &health.recent_hours}};
    if (!numbers.contains(key)) {
        return fault_at(value, formatted("unknown setting '{}' in [health]; there are expected_gpus, retired_pages, "
                                         "pcie_replays_per_hour and recent_hours",
                                         key));
    }
    const std::int64_t number = value.value_exact<std::int64_t>().value_or(0);
    if (number <= 0 || !std::in_range<unsigned>(number))
        return fault_at(value, formatted("{} must be a whole number above 0", key));
    *numbers.at(key) = static_cast<unsigned>(number);
    return {};
}

Result<> read_xid(std::string_view key, const toml::node& value, HealthPolicy& health) {
    const int number = parse_number(key).value_or(0);
    if (number <= 0) return fault_at(value, formatted("'{}' in [xid] is not the number of an Xid or SXid", key));
    const auto word = value.value<std::string_view>();
    std::optional<Action>& chosen = health.xids[number];
    for (const auto action : {Action::rerun, Action::reset, Action::reboot, Action::replace}) {
        if (word == name_of(action)) chosen = action;
    }
    if (chosen || word == "ignore") return {};
    return fault_at(value, formatted(R"(Xid {} must be "ignore", "rerun", "reset", "reboot" or "replace")", number));
}

Result<> read_top_key(std::string_view key, const toml::node& value, Settings& settings) {
    if (key == "ignore") return read_cause_ids(value, key, settings.policy.ignored);
    if (key == "rules" && value.is_string()) {
        settings.rules = {value.value_or("")};
        return {};
    }
    if (key == "rules") return read_strings(value, key, settings.rules);
    if (key == "reap")
        return each_key(value, key,
                        [&](auto name, const auto& node) { return read_reap_key(name, node, settings.reap); });
    if (key == "slurm")
        return each_key(value, key,
                        [&](auto name, const auto& node) { return read_slurm_key(name, node, settings.slurm); });
    HealthPolicy& health = settings.policy.health;
    if (key == "health")
        return each_key(value, key, [&](auto name, const auto& node) { return read_health_key(name, node, health); });
    if (key == "xid")
        return each_key(value, key, [&](auto name, const auto& node) { return read_xid(name, node, health); });
    if (key == "severity") {
        return each_key(value, key,
                        [&](auto id, const auto& severity) { return read_severity(id, severity, settings.policy); });
    }
    return fault_at(
        value,
        formatted("unknown setting '{}'; there are ignore, rules, [severity], [health], [xid], [reap] and [slurm]",
                  key));
}

}  // namespace

Result<Settings> parse_settings(std::string_view text) {
    const auto parsed = parse_toml(as_utf8(text));
    if (!parsed) return failure(parsed.error());
    Settings settings;
    const auto read =
        each_key(*parsed, "", [&](auto key, const auto& value) { return read_top_key(key, value, settings); });
    if (!read) return failure(read.error());
    return settings;
}

Result<Settings> load_settings(std::string path) {
    if (path.empty()) path = own_variables().get("CUWHY_CONFIG");
    const bool is_default = path.empty();
    if (is_default) path = "/etc/cuwhy.toml";
    const auto text = read_input(path, mebibyte);
    if (!text && is_default && text.error().system_code == ENOENT) return Settings{};
    if (!text) return failure(text.error());
    auto settings = parse_settings(*text);
    if (!settings) return failure(path + ": " + settings.error().message);
    for (auto& rules : settings->rules) {
        if (!rules.starts_with('/') && contains(path, "/")) rules = join_path(parent_folder(path), rules);
    }
    return settings;
}

}  // namespace cuwhy
