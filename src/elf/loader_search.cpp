#include "elf/loader_search.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "elf/hwcaps.hpp"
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
      default_folders_(default_folders(tree_)),
      hwcap_folders_(hwcap_folders()) {}

std::string LoaderSearch::expand(std::string_view path, const std::string& origin) const {
    const std::string_view platform = native.triplet.substr(0, native.triplet.find('-'));
    const std::string_view lib = std::string_view(default_folders_.front()).substr(1);
    std::string text(path.empty() ? "." : path);
    if (!contains(text, "$")) return text;
    for (const auto& [name, value] :
         {std::pair<std::string_view, std::string_view>{"ORIGIN", origin}, {"LIB", lib}, {"PLATFORM", platform}}) {
        for (const auto& token : {formatted("${{{}}}", name), formatted("${}", name)}) {
            for (auto at = text.find(token); at != std::string::npos; at = text.find(token, at + value.size()))
                text.replace(at, token.size(), value);
        }
    }
    return text;
}

std::vector<Candidate> LoaderSearch::search(std::string_view name, const OwnPaths& own) const {
    std::vector<Candidate> found;
    const auto consider = [&](const std::string& path, SearchRoute route) {
        if (find_first(found, [&](const Candidate& earlier) { return earlier.path == path; }) != nullptr) return;
        if (tree_.exists(path) || tree_.link_target(path)) found.push_back({path, route});
    };
    const auto look_in = [&](const Strings& folders, SearchRoute route) {
        for (const auto& folder : folders) {
            for (const auto& place : places_in(folder)) consider(join_path(place, name), route);
        }
    };
    look_in(own.rpath, SearchRoute::rpath);
    look_in(path_folders_, SearchRoute::library_path);
    look_in(own.runpath, SearchRoute::runpath);
    std::vector<std::pair<std::ptrdiff_t, std::string>> cached;
    for (const auto& entry : cache_) {
        if (entry.name != name) continue;
        const std::string folder = parent_folder(entry.path);
        const auto level =
            std::ranges::find_if(hwcap_folders_, [&](const std::string& one) { return folder.ends_with("/" + one); });
        const bool is_barred = (contains(folder, "/glibc-hwcaps/") && level == hwcap_folders_.end()) ||
                               (own.skips_defaults && holds(default_folders_, folder));
        if (!is_barred) cached.emplace_back(level - hwcap_folders_.begin(), entry.path);
    }
    std::ranges::stable_sort(cached, {}, [](const auto& entry) { return entry.first; });
    for (const auto& [level, path] : cached) consider(path, SearchRoute::cache);
    if (!own.skips_defaults) look_in(default_folders_, SearchRoute::default_folder);
    return found;
}

const Strings& LoaderSearch::places_in(const std::string& folder) const {
    const auto [entry, is_new] = places_.try_emplace(folder);
    if (!is_new || !tree_.exists(folder)) return entry->second;
    for (const auto& special : hwcap_folders_) {
        if (const auto path = join_path(folder, special); tree_.exists(path)) entry->second.push_back(path);
    }
    entry->second.push_back(folder);
    return entry->second;
}

std::vector<Candidate> LoaderSearch::candidates(std::string_view name) const {
    std::vector<Candidate> found;
    // A preloaded library answers to its SONAME, which is the versioned name, whatever its file is called.
    if (const auto suffix = name.find(".so."); suffix != std::string_view::npos) {
        for (const auto& path : preloads_) {
            const bool same_library = file_name(path).starts_with(name.substr(0, suffix + 3));
            if (same_library && contains(path, "/") && (tree_.exists(path) || tree_.link_target(path)))
                found.push_back({path, SearchRoute::preload});
        }
    }
    for (auto& other : search(name, {})) {
        if (std::ranges::find(found, other.path, &Candidate::path) == found.end()) found.push_back(std::move(other));
    }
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
