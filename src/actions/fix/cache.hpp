#pragma once

#include <map>

#include "actions/fix/remedies.hpp"
#include "base/interrupts.hpp"

namespace cuwhy {

/// The folders that remedies need, in the user's cache. Each is named after its contents, so
/// nodes with different drivers can share a home. Many ranks may search at once, so each tries drafts of its own, and
/// only one that is kept takes the shared name. The rest are removed at the end, also if a signal brings it.
class RemedyCache {
public:
    explicit RemedyCache(const Variables& variables);
    RemedyCache(const RemedyCache&) = delete;
    RemedyCache& operator=(const RemedyCache&) = delete;
    RemedyCache(RemedyCache&&) = delete;
    RemedyCache& operator=(RemedyCache&&) = delete;
    ~RemedyCache();

    Result<Variables> apply(const Remedy& remedy, Variables variables);
    /// Keeps the folders that these variables name, and returns the variables with their lasting names.
    Variables keep(Variables variables);

private:
    struct Draft {
        Draft(std::string folder, FolderPlan contents);

        std::string path;
        FolderPlan plan;
        Sweeper sweeper;
    };

    Result<std::string> provide(const FolderPlan& plan);

    std::string root_;
    std::map<std::string, Draft> drafts_;  ///< by their shared names
};

}  // namespace cuwhy
