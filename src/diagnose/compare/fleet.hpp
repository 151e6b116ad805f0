#pragma once

#include <map>

#include "diagnose/compare/pair.hpp"

namespace cuwhy {

struct Minority {
    std::string value;
    Strings hosts;
};

/// A trait in which some nodes differ from most of their peers.
struct Outlier {
    std::string what;
    std::string usual;
    std::size_t usual_count = 0;
    std::vector<Minority> others;  ///< the rarest first
};

struct PeerGroup {
    std::string model;
    Strings hosts;
    std::vector<Outlier> outliers;  ///< the weightiest first
};

struct FleetComparison {
    std::size_t nodes = 0;
    bool has_tests = false;
    Diagnosis diagnosis;                 ///< one finding for each cause and severity
    std::vector<Strings> finding_hosts;  ///< for each of those
    std::vector<PeerGroup> groups;
    Strings unanswered;  ///< hosts whose check had no answer
};

/// Takes snapshots one at a time and in any order, and keeps a few hundred bytes of each.
class Fleet {
public:
    /// `file` orders the nodes, and names one whose own name another has too.
    void add(const std::string& file, Examined node);
    /// Once all are added, this finds the GPUs that are slower than others of their kind.
    void judge_speeds(const Policy& policy);
    /// `expected` hosts of which there is no snapshot are listed as unchecked, after the `unreadable` ones.
    [[nodiscard]] FleetComparison compare(std::vector<Unchecked> unreadable, const Strings& expected) const;

private:
    struct Node {
        std::string file;
        std::string name;
        std::string model;
        unsigned pci_id;
        bool lists_packages;
        bool unanswered;
        std::vector<std::uint32_t> traits;  ///< positions in `traits_`
    };
    struct Problem {
        Finding example;  ///< from the first of the nodes, by file
        std::size_t example_node = 0;
        std::vector<std::size_t> nodes;
    };
    using Members = std::vector<std::size_t>;

    void add_problems(std::size_t node, Findings findings);
    [[nodiscard]] std::vector<Outlier> slow_gpus(const Members& members, const Strings& names) const;
    [[nodiscard]] Strings unique_names() const;
    [[nodiscard]] std::map<std::string, Members> by_model() const;
    [[nodiscard]] std::vector<Outlier> outliers(const Members& members, const Strings& names) const;
    void add_findings(FleetComparison& comparison, const Strings& names) const;

    std::vector<Node> nodes_;
    std::vector<GpuSpeeds> gpus_;
    std::vector<std::size_t> gpu_nodes_;  ///< for each of those
    std::vector<Lag> lags_;
    std::vector<Trait> traits_;  ///< each distinct name and value, once
    std::map<std::pair<std::string, std::string>, std::uint32_t> positions_;
    std::map<std::pair<Severity, std::string>, Problem> problems_;
};

/// A file's name without its folder and its `.json`.
std::string snapshot_stem(std::string_view file);

}  // namespace cuwhy
