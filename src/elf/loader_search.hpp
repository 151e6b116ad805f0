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
    SearchRoute route;
};

/// Where glibc's loader looks for a library that a program without a search path of its own asks for by name.
class LoaderSearch {
public:
    LoaderSearch(FileTree tree, const Variables& variables);

    /// Every entry of that name, broken links included, in search order.
    [[nodiscard]] std::vector<Candidate> candidates(std::string_view name) const;
    /// The names on the search path that start with `prefix`.
    [[nodiscard]] Strings names_starting(std::string_view prefix) const;
    /// The folders of LD_LIBRARY_PATH.
    [[nodiscard]] const Strings& path_folders() const { return path_folders_; }

private:
    FileTree tree_;
    Strings preloads_;
    Strings path_folders_;
    std::vector<CacheEntry> cache_;
    Strings default_folders_;
};

}  // namespace cuwhy::elf
