#include "elf/loader_search.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "elf/native.hpp"

namespace cuwhy::elf {
namespace {

Strings split_preloads(std::string list) {
    std::ranges::replace(list, ':', ' ');
    const auto entries = words(list);
    return {entries.begin(), entries.end()};
}

Strings split_library_path(std::string list) {
    if (list.empty()) return {};
    std::ranges::replace(list, ';', ':');
    Strings folders;
    for (const auto folder : split(list, ':')) folders.emplace_back(folder.empty() ? "." : folder);
    return folders;
}

/// These are compiled into the loader; where libc lives tells which convention it follows.
Strings default_folders(const FileTree& tree) {
    Strings multiarch = {formatted("/lib/{}", native.triplet), formatted("/usr/lib/{}", native.triplet), "/lib",
                         "/usr/lib"};
    if (tree.exists(multiarch[0] + "/libc.so.6") || tree.exists(multiarch[1] + "/libc.so.6")) return multiarch;
    if (tree.exists("/lib64/libc.so.6") || tree.exists("/usr/lib64/libc.so.6")) return {"/lib64", "/usr/lib64"};
    return {"/lib", "/usr/lib"};
}

}  // namespace

LoaderSearch::LoaderSearch(FileTree tree, const Variables& variables)
    : tree_(std::move(tree)),
      preloads_(split_preloads(variables.get("LD_PRELOAD") + " " + tree_.text("/etc/ld.so.preload"))),
      path_folders_(split_library_path(variables.get("LD_LIBRARY_PATH"))),
      // The loader ignores a missing or damaged cache too.
      cache_(tree_.read("/etc/ld.so.cache").and_then(parse_loader_cache).value_or(std::vector<CacheEntry>{})),
      default_folders_(default_folders(tree_)) {}

std::vector<Candidate> LoaderSearch::candidates(std::string_view name) const {
    std::vector<Candidate> found;
    const auto consider = [&](const std::string& path, SearchRoute route) {
        if (find_first(found, [&](const Candidate& earlier) { return earlier.path == path; }) != nullptr) return;
        if (tree_.exists(path) || tree_.link_target(path)) found.push_back({path, route});
    };
    // A preloaded library answers to its SONAME, which is the versioned name, whatever its file is called.
    if (const auto suffix = name.find(".so."); suffix != std::string_view::npos) {
        for (const auto& path : preloads_) {
            const bool same_library = file_name(path).starts_with(name.substr(0, suffix + 3));
            if (same_library && contains(path, "/")) consider(path, SearchRoute::preload);
        }
    }
    for (const auto& folder : path_folders_) consider(join_path(folder, name), SearchRoute::library_path);
    for (const auto& entry : cache_) {
        if (entry.name == name) consider(entry.path, SearchRoute::cache);
    }
    for (const auto& folder : default_folders_) consider(join_path(folder, name), SearchRoute::default_folder);
    return found;
}

Strings LoaderSearch::names_starting(std::string_view prefix) const {
    Strings names;
    const auto consider = [&](const std::string& name) {
        if (name.starts_with(prefix) && !holds(names, name)) names.push_back(name);
    };
    for (const auto& folder : path_folders_) std::ranges::for_each(tree_.names(folder), consider);
    for (const auto& entry : cache_) consider(entry.name);
    return names;
}

}  // namespace cuwhy::elf
