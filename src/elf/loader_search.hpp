#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/environment.hpp"
#include "base/file_tree.hpp"
#include "base/search_route.hpp"
#include "elf/loader_cache.hpp"

namespace cuwhy::elf {

struct Candidate {
    std::string path;
    SearchRoute route = SearchRoute::off_path;
};

/// What the file that asks for a library adds to the search.
struct OwnPaths {
    Strings rpath{};
    Strings runpath{};
    bool skips_defaults = false;
};

/// Where glibc's loader looks for a library that is asked for by name.
class LoaderSearch {
public:
    LoaderSearch(FileTree tree, const Variables& variables);

    /// Every entry of that name, broken links included, in search order.
    [[nodiscard]] std::vector<Candidate> search(std::string_view name, const OwnPaths& own) const;
    /// The same for a program with no search path of its own, after the preloaded libraries that answer to the name.
    [[nodiscard]] std::vector<Candidate> candidates(std::string_view name) const;
    /// The names on the search path that start with `prefix`.
    [[nodiscard]] Strings names_starting(std::string_view prefix) const;
    /// The folders of LD_LIBRARY_PATH.
    [[nodiscard]] const Strings& path_folders() const { return path_folders_; }

    [[nodiscard]] const Strings& preloads() const { return preloads_; }
    /// Fills in $ORIGIN, $LIB and $PLATFORM.
    [[nodiscard]] std::string expand(std::string_view path, const std::string& origin) const;

private:
    /// Those of its hwcaps folders that exist, and then itself if it does.
    [[nodiscard]] const Strings& places_in(const std::string& folder) const;

    FileTree tree_;
    Strings preloads_;
    Strings path_folders_;
    std::vector<CacheEntry> cache_;
    Strings default_folders_;
    Strings hwcap_folders_;
    mutable std::map<std::string, Strings> places_;
};

}  // namespace cuwhy::elf
