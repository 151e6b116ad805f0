#include "diagnose/compare/fleet.hpp"

#include <set>

#include "base/format.hpp"
#include "base/host_list.hpp"
#include "base/paths.hpp"
#include "base/ranges.hpp"
#include "diagnose/catalogue.hpp"
#include "diagnose/compare/laggards.hpp"
#include "diagnose/link.hpp"

namespace cuwhy {
namespace {

Strings names_of(const std::vector<std::size_t>& nodes, const Strings& names) {
    Strings chosen;
    chosen.reserve(nodes.size());
    for (const std::size_t node : nodes) chosen.push_back(names[node]);
    std::ranges::sort(chosen);
    return chosen;
}

/// Nothing where all agree, or where so few do that no value is the usual one.
std::optional<Outlier> outlier_of(const std::string& what, std::vector<Minority> values) {
    std::ranges::stable_sort(values, {}, [](const Minority& one) { return one.hosts.size(); });
    std::size_t known = 0;
    for (const auto& value : values) known += value.hosts.size();
    const Minority usual = std::move(values.back());
    values.pop_back();
    if (values.empty() || usual.hosts.size() < 2 || 3 * usual.hosts.size() < known) return std::nullopt;
    return Outlier{what, usual.value, usual.hosts.size(), std::move(values)};
}

}  // namespace

std::string snapshot_stem(std::string_view file) {
    constexpr std::string_view ending = ".json";
    if (file.ends_with(ending)) file.remove_suffix(ending.size());
    return file_name(file);
}

void Fleet::add(const std::string& file, Examined node) {
    const std::size_t number = nodes_.size();
    nodes_.push_back({file,
                      node.name,
                      node.profile.model,
                      node.profile.pci_id,
                      node.profile.lists_packages,
                      node.diagnosis.verdict == Verdict::unknown,
                      {}});
    for (auto& trait : node.profile.traits) {
        if (trait.passing) continue;
        const auto [entry, is_new] =
            positions_.try_emplace({trait.name, trait.value}, static_cast<std::uint32_t>(traits_.size()));
        if (is_new) traits_.push_back(std::move(trait));
        nodes_.back().traits.push_back(entry->second);
    }
    append(gpus_, std::move(node.speeds));
    gpu_nodes_.resize(gpus_.size(), number);
    add_problems(number, std::move(node.diagnosis.findings));
}

void Fleet::judge_speeds(const Policy& policy) {
    lags_ = worst_lags(gpus_);
    // A node whose own test found a slow GPU is listed for that already.
    std::set<std::size_t> known;
    for (const auto& [key, problem] : problems_) {
        if (problem.example.id == Id::gpu_underperforms) known.insert(problem.nodes.begin(), problem.nodes.end());
    }
    for (const Lag& lag : lags_) {
        const std::size_t node = gpu_nodes_[lag.gpu];
        if (!known.contains(node)) add_problems(node, apply_policy({lag_finding(gpus_[lag.gpu], lag)}, policy));
    }
}

void Fleet::add_problems(std::size_t node, Findings findings) {
    for (auto& finding : findings) {
        if (finding.severity == Severity::note) continue;
        Problem& problem = problems_[{finding.severity, finding.id.name()}];
        if (problem.nodes.empty() || nodes_[node].file < nodes_[problem.example_node].file) {
            problem.example = std::move(finding);
            problem.example_node = node;
        }
        if (problem.nodes.empty() || problem.nodes.back() != node) problem.nodes.push_back(node);
    }
}

Strings Fleet::unique_names() const {
    Strings names;
    for (const auto& node : nodes_) names.push_back(node.name);
    for (const bool whole_path : {false, true}) {
        std::map<std::string, unsigned> uses;
        for (const auto& name : names) ++uses[name];
        for (std::size_t at = 0; at < names.size(); ++at) {
            if (uses[names[at]] > 1) names[at] = whole_path ? nodes_[at].file : snapshot_stem(nodes_[at].file);
        }
    }
    return names;
}

std::map<std::string, Fleet::Members> Fleet::by_model() const {
    // A node whose driver is broken cannot name its GPUs, but its peers can.
    std::map<unsigned, std::set<std::string>> models;
    for (const auto& node : nodes_) {
        if (!node.model.empty() && node.pci_id != 0) models[node.pci_id].insert(node.model);
    }
    std::map<std::string, Members> groups;
    for (std::size_t at = 0; at < nodes_.size(); ++at) {
        const Node& node = nodes_[at];
        std::string model = node.model;
        if (model.empty() && models.contains(node.pci_id)) model = *models[node.pci_id].begin();
        if (model.empty()) model = node.pci_id == 0 ? "no GPU" : formatted("PCI device 10de:{:04x}", node.pci_id);
        groups[model].push_back(at);
    }
    return groups;
}

std::vector<Outlier> Fleet::outliers(const Members& members, const Strings& names) const {
    std::map<std::uint32_t, Members> holders;
    for (const std::size_t node : members) {
        for (const std::uint32_t trait : nodes_[node].traits) holders[trait].push_back(node);
    }
    std::map<std::pair<int, std::string>, std::map<std::string, Members>> by_weight;
    for (auto& [position, nodes] : holders) {
        const Trait& trait = traits_[position];
        by_weight[{-trait.weight, trait.name}][trait.value] = std::move(nodes);
    }
    std::vector<Outlier> found;
    for (auto& entry : by_weight) {
        const std::string& name = entry.first.second;
        auto& values = entry.second;
        const auto add_if_absent = [&](std::size_t node) {
            const auto has_it = [&](const auto& value) { return std::ranges::binary_search(value.second, node); };
            if (std::ranges::none_of(values, has_it)) values[std::string(not_installed)].push_back(node);
        };
        for (const std::size_t node : members) {
            if (nodes_[node].lists_packages && name.starts_with(package_prefix)) add_if_absent(node);
        }
        if (values.size() < 2) continue;
        std::vector<Minority> named;
        named.reserve(values.size());
        for (const auto& [value, nodes] : values) named.push_back({value, names_of(nodes, names)});
        if (auto outlier = outlier_of(name, std::move(named))) found.push_back(std::move(*outlier));
    }
    return found;
}

std::vector<Outlier> Fleet::slow_gpus(const Members& members, const Strings& names) const {
    std::map<std::pair<Measure, double>, Outlier> by_measure;
    for (const Lag& lag : lags_) {
        const std::size_t node = gpu_nodes_[lag.gpu];
        if (!std::ranges::binary_search(members, node)) continue;
        const Measure measure = lag.speed.measure;
        const Outlier first{formatted("the speed of {}", describe(measure)),
                            "about " + describe_speed(measure, lag.usual),
                            lag.peers,
                            {}};
        Outlier& outlier = by_measure.try_emplace({measure, lag.usual}, first).first->second;
        --outlier.usual_count;
        outlier.others.push_back(
            {formatted("{} for {}", describe_speed(measure, lag.speed.per_second), gpus_[lag.gpu].name),
             {names[node]}});
    }
    std::vector<Outlier> found;
    for (auto& [key, outlier] : by_measure) {
        std::ranges::sort(outlier.others, {}, [](const Minority& one) { return std::tie(one.hosts, one.value); });
        found.push_back(std::move(outlier));
    }
    return found;
}

void Fleet::add_findings(FleetComparison& comparison, const Strings& names) const {
    for (const auto& [key, problem] : problems_) {
        Finding finding = problem.example;
        Strings hosts = names_of(problem.nodes, names);
        const std::string list = compact_hosts(hosts);
        if (hosts.size() == 1) {
            finding.subject.host = list;
            finding.summary = formatted("{}: {}", list, finding.summary);
        } else {
            finding.subject = {.host = list};
            finding.evidence.insert(
                finding.evidence.begin(),
                {Source::file, formatted("for example on {}, {}", names[problem.example_node], finding.summary)});
            const CatalogueEntry* entry = entry_of(finding.id);  // a newer release's report may name another cause
            finding.summary = formatted("{} ({} nodes): {}", list, hosts.size(),
                                        entry != nullptr ? std::string(entry->cause->title) : finding.id.name());
        }
        comparison.diagnosis.findings.push_back(std::move(finding));
        comparison.finding_hosts.push_back(std::move(hosts));
    }
}

FleetComparison Fleet::compare(std::vector<Unchecked> unreadable, const Strings& expected) const {
    const Strings names = unique_names();
    FleetComparison comparison;
    comparison.nodes = nodes_.size();
    add_findings(comparison, names);
    comparison.has_tests = !gpus_.empty();
    for (const auto& [model, members] : by_model()) {
        comparison.groups.push_back({model, names_of(members, names), slow_gpus(members, names)});
        append(comparison.groups.back().outliers, outliers(members, names));
    }

    std::set<std::string> missing(expected.begin(), expected.end());
    Strings& unanswered = comparison.unanswered;
    for (std::size_t at = 0; at < nodes_.size(); ++at) {
        missing.erase(names[at]);
        missing.erase(snapshot_stem(nodes_[at].file));
        if (nodes_[at].unanswered) unanswered.push_back(names[at]);
    }
    for (const auto& file : unreadable) missing.erase(snapshot_stem(file.what));
    auto& unchecked = comparison.diagnosis.unchecked;
    unchecked = std::move(unreadable);
    std::ranges::sort(unchecked, {}, &Unchecked::what);
    if (!missing.empty())
        unchecked.push_back({compact_hosts({missing.begin(), missing.end()}),
                             comparison.has_tests ? "there is no report" : "there is no snapshot"});
    if (!unanswered.empty())
        unchecked.push_back({compact_hosts(unanswered),
                             comparison.has_tests ? "the test had no answer; its report says why"
                                                  : "the check had no answer; `cuwhy --from SNAPSHOT` says why"});
    comparison.diagnosis.verdict = verdict_of(comparison.diagnosis.findings, unchecked.empty());
    return comparison;
}

}  // namespace cuwhy
