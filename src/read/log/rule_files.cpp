#include "read/log/rule_files.hpp"

#include <map>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/format.hpp"
#include "base/paths.hpp"
#include "base/ranges.hpp"
#include "base/toml.hpp"
#include "read/log/rule_check.hpp"

namespace cuwhy::logs {
namespace {

bool is_identifier(std::string_view name, std::string_view others) {
    return !name.empty() && name.size() <= 64 && std::ranges::all_of(name, [&](char c) {
        return (c >= 'a' && c <= 'z') || is_digit(c) || contains(others, {&c, 1});
    });
}

/// Keeps the first fault that it meets, so that each key need not be checked where it is read.
class RuleParser {
public:
    RuleParser(const Strings& known_events, bool is_sites) : is_sites_(is_sites) {
        for (const auto& name : known_events) own_event(name).defined_at = own_event(name).used_at = "built in";
    }

    Result<RuleSet> parse(std::span<const RuleFile> files) {
        for (const auto& file : files) parse_file(file);
        for (const auto& [name, event] : own_events_) {
            if (event.defined_at.empty()) keep(formatted("{}: no rule has the event '{}'", event.used_at, name));
            if (event.used_at.empty()) keep(formatted("{}: nothing uses the event '{}'", event.defined_at, name));
        }
        if (!fault_.empty()) return failure(fault_);
        return std::move(rules_);
    }

private:
    struct OwnEvent {
        Sign sign;
        std::string defined_at{};
        std::string used_at{};
    };

    void parse_file(const RuleFile& file) {
        file_ = file.name;
        const auto document = parse_toml(file.text);
        if (!document) return keep(formatted("{}: {}", file_, document.error().message));
        allow_keys(*document, {"rule", "advice"});
        for (const toml::table* table : tables(*document, "rule")) rules_.rules.push_back(read_rule(*table));
        for (const toml::table* table : tables(*document, "advice")) rules_.advice.push_back(read_advice(*table));
    }

    OwnEvent& own_event(const std::string& name) {
        const auto next = static_cast<Sign>(static_cast<std::size_t>(Sign::first_of_rules) + own_events_.size());
        const auto [entry, is_new] = own_events_.try_emplace(name, OwnEvent{next});
        if (is_new) rules_.own_events.push_back(name);
        return entry->second;
    }

    void keep(std::string fault) {
        if (fault_.empty()) fault_ = std::move(fault);
    }
    [[nodiscard]] std::string place_of(const toml::node& node) const {
        return formatted("{}: line {}", file_, node.source().begin.line);
    }
    void refuse(const toml::node& node, std::string_view why) { keep(formatted("{}: {}", place_of(node), why)); }

    void allow_keys(const toml::table& table, std::initializer_list<std::string_view> keys) {
        for (const auto& [key, value] : table) {
            if (!holds(keys, key.str()))
                refuse(value, formatted("unknown key '{}'; there are {}", key.str(),
                                        join(Strings(keys.begin(), keys.end()), ", ")));
        }
    }

    std::vector<const toml::table*> tables(const toml::table& document, std::string_view key) {
        std::vector<const toml::table*> found;
        const toml::node* node = document.get(key);
        if (node == nullptr) return found;
        if (!node->is_array_of_tables()) {
            refuse(*node, formatted("each {0} must be a table, headed [[{0}]]", key));
            return found;
        }
        for (const auto& element : *node->as_array()) found.push_back(element.as_table());
        return found;
    }

    std::string text_of(const toml::node& node, std::string_view key) {
        if (!node.is_string()) refuse(node, formatted("{} must be a text in quotes", key));
        return node.value_or("");
    }
    std::string text(const toml::table& table, std::string_view key) {
        const toml::node* node = table.get(key);
        return node != nullptr ? text_of(*node, key) : "";
    }
    /// One value counts as a list of one.
    static std::vector<const toml::node*> elements(const toml::table& table, std::string_view key) {
        const toml::node* node = table.get(key);
        if (node == nullptr) return {};
        if (!node->is_array()) return {node};
        std::vector<const toml::node*> found;
        for (const auto& element : *node->as_array()) found.push_back(&element);
        return found;
    }
    Strings texts(const toml::table& table, std::string_view key) {
        Strings found;
        for (const toml::node* node : elements(table, key)) found.push_back(text_of(*node, key));
        return found;
    }

    template <typename Enum>
    std::optional<Enum> grade(const toml::table& table, std::string_view key, Enum last, std::string_view names) {
        if (!table.contains(key)) return std::nullopt;
        const auto value = grade_named(text(table, key), last);
        if (!value) refuse(*table.get(key), formatted("{} must be {}", key, names));
        return value;
    }

    Sign event(const toml::node& node, bool defines) {
        const std::string name = text_of(node, "an event");
        const auto known = sign_named(name);
        if (known == Sign::wording || known == Sign::exception) refuse(node, "no rule can use that event");
        if (known) return *known;
        OwnEvent& own = own_event(name);
        (defines ? own.defined_at : own.used_at) = place_of(node);
        return own.sign;
    }
    Signs events(const toml::table& table, std::string_view key) {
        Signs signs;
        for (const toml::node* node : elements(table, key)) signs.push_back(event(*node, false));
        return signs;
    }

    CauseId cause(const toml::table& table) {
        const std::string name = text(table, "cause");
        CauseId id = CauseId::named(name);
        if (id.id() != Id::foreign) return id;
        const toml::node& node = table.contains("cause") ? *table.get("cause") : table;
        if (const auto nearest = nearest_cause(name)) {
            refuse(node, formatted("no cause is called '{}'; did you mean {}?", name, nearest->name()));
        } else if (!is_sites_ || !table.contains("fix") || !is_identifier(name, "-")) {
            refuse(node, formatted("no cause is called '{}'; `cuwhy causes` lists them. An id of your own has only "
                                   "small letters, digits and hyphens, and needs a fix",
                                   name));
        }
        return id;
    }

    Step read_step(const toml::node& node) {
        const toml::table* table = node.as_table();
        if (table == nullptr) return text_of(node, "a step");
        allow_keys(*table, {"run", "set", "unset", "flag", "install", "pip", "config", "send", "value", "rpm"});
        using enum Step::Kind;
        constexpr auto kinds = std::to_array<std::pair<std::string_view, Step::Kind>>({{"run", command},
                                                                                       {"set", set_variable},
                                                                                       {"unset", unset_variable},
                                                                                       {"flag", flag},
                                                                                       {"install", install},
                                                                                       {"pip", pip},
                                                                                       {"config", config},
                                                                                       {"send", message}});
        for (const auto& [key, kind] : kinds) {
            if (!table->contains(key)) continue;
            const std::string value = text(*table, kind == install ? "rpm" : "value");
            return {kind, (kind == pip ? "install " : "") + text(*table, key), value};
        }
        refuse(node, "a step needs one of run, set, unset, flag, install, pip, config and send");
        return "";
    }
    Steps steps(const toml::table& table) {
        Steps found;
        for (const toml::node* node : elements(table, "fix")) found.push_back(read_step(*node));
        return found;
    }

    void read_finding(const toml::table& table, Rule& rule) {
        rule.cause = cause(table);
        const bool is_harmless = rule.cause == Id::harmless_message;
        if (rule.summary.empty()) refuse(table, "a rule with a cause needs a summary");
        rule.confidence = grade(table, "confidence", Confidence::possible, "confirmed, likely or possible")
                              .value_or(is_harmless ? Confidence::confirmed : Confidence::likely);
        rule.severity = grade(table, "severity", Severity::note, "error, warning or note")
                            .value_or(is_harmless ? Severity::note : Severity::error);
        rule.owner = grade(table, "owner", Owner::vendor, "user, admin or vendor");
        rule.link = text(table, "link");
        rule.fix = steps(table);
    }

    Rule read_rule(const toml::table& table) {
        allow_keys(table, {"cause", "event",       "phrase", "match",  "summary", "confidence", "severity",
                           "owner", "fix",         "link",   "with",   "without", "after",      "within",
                           "fact",  "last_resort", "frame",  "fields", "fires",   "quiet"});
        Rule rule;
        rule.origin = place_of(table);
        rule.is_sites = is_sites_;
        if (table.contains("cause") == table.contains("event"))
            refuse(table, "a rule needs either a cause or an event");
        rule.summary = text(table, "summary");
        if (table.contains("cause")) read_finding(table, rule);
        if (table.contains("event")) rule.sign = event(*table.get("event"), true);
        rule.phrases = texts(table, "phrase");
        rule.match = text(table, "match");
        rule.frame = text(table, "frame");
        if (rule.phrases.empty() == rule.frame.empty() || holds(rule.phrases, ""))
            refuse(table, "a rule needs a phrase, or else a frame");
        if (const toml::table* fields = table.get_as<toml::table>("fields")) {
            for (const auto& [name, pattern] : *fields)
                rule.fields.emplace_back(name.str(), text_of(pattern, "a field"));
        }
        rule.is_fact = table["fact"].value_or(false);
        rule.is_last_resort = table["last_resort"].value_or(false);
        rule.with = events(table, "with");
        rule.without = events(table, "without");
        if (table.contains("after")) rule.after = event(*table.get("after"), false);
        rule.within = table["within"].value_or(std::uint64_t{0});
        if (rule.after.has_value() != (rule.within > 0)) refuse(table, "after goes with within, a number of lines");
        rule.fires = texts(table, "fires");
        rule.quiet = texts(table, "quiet");
        return rule;
    }

    Advice read_advice(const toml::table& table) {
        allow_keys(table, {"cause", "program", "with", "note", "fix"});
        Advice advice{cause(table), std::nullopt, events(table, "with"), text(table, "note"), steps(table)};
        if (table.contains("program")) advice.program = event(*table.get("program"), false);
        if (advice.fix.empty()) refuse(table, "advice needs a fix");
        return advice;
    }

    RuleSet rules_;
    std::map<std::string, OwnEvent> own_events_;
    std::string file_;
    bool is_sites_;
    std::string fault_;
};

Result<> read_rule_files(const std::string& path, std::vector<RuleFile>& files, int depth = 0) {
    constexpr std::size_t most_rule_files = 256;
    if (const auto names = list_folder(path)) {
        for (const auto& name : *names) {
            const std::string inner = join_path(path, name);
            // Kubernetes mounts a ConfigMap with each file also in a hidden folder.
            if (name.starts_with('.') || (!name.ends_with(".toml") && (depth > 0 || !list_folder(inner)))) continue;
            if (auto read = read_rule_files(inner, files, depth + 1); !read) return read;
        }
        return {};
    }
    if (files.size() == most_rule_files)
        return failure(formatted("there are more than {} files of rules", most_rule_files));
    return read_input(path, mebibyte).map([&](const std::string& text) { files.push_back({path, as_utf8(text)}); });
}

}  // namespace

Result<RuleSet> load_own_rules(const std::string& folder) {
    std::vector<RuleFile> files;
    return read_rule_files(folder, files).and_then([&] { return RuleParser({}, false).parse(files); });
}

Result<RuleSet> add_site_rules(RuleSet rules, std::span<const RuleFile> files) {
    constexpr std::size_t most_rules = 4000;
    auto all = RuleParser(rules.own_events, true).parse(files);
    if (!all) return all;
    if (all->rules.size() > most_rules) return failure(formatted("there are more than {} rules", most_rules));
    std::ranges::move(rules.rules, std::back_inserter(all->rules));
    append(all->advice, std::move(rules.advice));
    const Strings faults = check_rules(*all, true);
    if (!faults.empty()) return failure(faults.front());
    return all;
}

Result<RuleSet> add_site_rules(RuleSet rules, const Strings& paths) {
    std::vector<RuleFile> files;
    for (const auto& path : paths) {
        const std::size_t before = files.size();
        if (const auto read = read_rule_files(path, files); !read) return failure(read.error());
        if (files.size() == before) return failure(path + ": there is no *.toml file in it");
    }
    if (files.empty()) return rules;
    return add_site_rules(std::move(rules), files);
}

}  // namespace cuwhy::logs
