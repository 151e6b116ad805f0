#pragma once

#include <map>

#include "actions/fix/remedies.hpp"
#include "base/interrupts.hpp"

namespace cuwhy {

/// The folders that remedies need, in the user's cache. Each is named after its contents and never changed, so
/// nodes with different drivers can share a home. Those made here and not kept are removed at the end,
/// also if a signal brings it.
class RemedyCache {
public:
    explicit RemedyCache(const Variables& variables);
    RemedyCache(const RemedyCache&) = delete;
    RemedyCache& operator=(const RemedyCache&) = delete;
    RemedyCache(RemedyCache&&) = delete;
    RemedyCache& operator=(RemedyCache&&) = delete;
    ~RemedyCache();

    Result<Variables> apply(const Remedy& remedy, Variables variables);
    /// Keeps the folders that these variables name.
    void keep(const Variables& variables);

private:
    Result<std::string> provide(const FolderPlan& plan);

    std::string root_;
    std::map<std::string, Sweeper> made_;
};

}  // namespace cuwhy
