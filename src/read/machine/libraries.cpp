#include "read/machine/libraries.hpp"

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "elf/native.hpp"
#include "nvidia/versions.hpp"
#include "read/machine/library_file.hpp"

namespace cuwhy {
namespace {

/// Where runtimes and distributions put the driver without the loader being told.
Strings driver_folders() {
    const std::string multiarch = formatted("/usr/lib/{}", elf::native.triplet);
    return {"/usr/local/nvidia/lib64",
            "/usr/local/nvidia/lib",
            "/home/kubernetes/bin/nvidia/lib64",
            "/var/lib/nvidia/lib64",
            "/.singularity.d/libs",
            "/usr/lib/wsl/lib",
            "/run/opengl-driver/lib",
            "/run/nvidia/driver" + multiarch,
            "/run/nvidia/driver/usr/lib64",
            "/usr/lib64",
            "/usr/lib64/nvidia",
            multiarch,
            multiarch + "/nvidia/current",
            multiarch + "/tegra",
            "/usr/local/cuda/compat"};
}

Strings toolkit_folders(const FileTree& tree, const Variables& variables) {
    Strings folders;
    for (const auto& prefix : {variables.get("VIRTUAL_ENV"), variables.get("CONDA_PREFIX")}) {
        for (const auto& python : prefix.empty() ? Strings{} : tree.names(join_path(prefix, "lib"))) {
            if (!python.starts_with("python")) continue;
            const std::string wheels = join_path(prefix, formatted("lib/{}/site-packages/nvidia", python));
            for (const auto& wheel : tree.names(wheels)) folders.push_back(formatted("{}/{}/lib", wheels, wheel));
        }
    }
    for (const auto& prefix : {variables.get("CONDA_PREFIX"), variables.get("CUDA_HOME"), variables.get("CUDA_PATH"),
                               std::string("/usr/local/cuda")}) {
        if (!prefix.empty()) append(folders, {join_path(prefix, "lib64"), join_path(prefix, "lib")});
    }
    return folders;
}

void look_up(const FileTree& tree, const elf::LoaderSearch& search, const Strings& other_folders,
             LibraryLookup& lookup) {
    auto candidates = search.candidates(lookup.name);
    for (const auto& folder : other_folders) {
        const std::string path = join_path(folder, lookup.name);
        if (tree.exists(path)) candidates.push_back({path, SearchRoute::off_path});
    }
    // /lib and /usr/lib are often one folder, and one entry is worth listing once; but a fix must name each on the
    // path.
    Strings entries;
    for (const auto& candidate : candidates) {
        const std::string folder = tree.resolve(parent_folder(candidate.path)).value_or("");
        const std::string entry = join_path(folder, file_name(candidate.path));
        if (holds(entries, entry) && candidate.route != SearchRoute::library_path) continue;
        entries.push_back(entry);
        lookup.files.push_back(examine_library(tree, candidate.path, candidate.route));
    }
}

std::vector<LibraryFile> find_releases(const FileTree& tree, const LibraryLookup& cuda, Strings folders) {
    // With a working libcuda.so.1, its own folders are all that matter, and system folders are slow to list.
    if (cuda.winner() != nullptr) folders.clear();
    for (const auto& file : cuda.files) folders.push_back(parent_folder(file.path));

    constexpr std::string_view stem = "libcuda.so.";
    std::vector<LibraryFile> releases;
    Strings listed;
    for (const auto& folder : folders) {
        const auto real_folder = tree.resolve(folder);
        if (!real_folder || holds(listed, *real_folder)) continue;
        listed.push_back(*real_folder);
        for (const auto& name : tree.names(folder)) {
            if (name.starts_with(stem) && nvidia::is_driver_version(name.substr(stem.size()))) {
                releases.push_back(examine_library(tree, join_path(folder, name), SearchRoute::off_path));
            }
        }
    }
    return releases;
}

std::vector<RuntimeLibrary> find_runtimes(const elf::LoaderSearch& search) {
    constexpr std::string_view stem = "libcudart.so.";
    std::vector<RuntimeLibrary> runtimes;
    for (const auto& name : search.names_starting(stem)) {
        const auto cuda = nvidia::parse_cuda_version(name.substr(stem.size()));
        const auto candidates = search.candidates(name);
        if (cuda && !candidates.empty()) runtimes.push_back({candidates[0].path, candidates[0].route, *cuda});
    }
    return runtimes;
}

}  // namespace

Libraries collect_libraries(const FileTree& tree, const elf::LoaderSearch& search, const Variables& variables) {
    Libraries libraries;
    Strings folders = driver_folders();
    for (auto* lookup : {&libraries.cuda, &libraries.nvml, &libraries.jit}) look_up(tree, search, folders, *lookup);
    // ldconfig leaves out a libcuda.so that is a copy, so it is also sought beside the other name.
    if (const LibraryFile* cuda = libraries.cuda.winner()) folders.insert(folders.begin(), parent_folder(cuda->path));
    look_up(tree, search, folders, libraries.cuda_plain);
    look_up(tree, search, toolkit_folders(tree, variables), libraries.cufile);
    append(folders, search.path_folders());
    libraries.cuda_releases = find_releases(tree, libraries.cuda, folders);
    libraries.runtimes = find_runtimes(search);
    return libraries;
}

LibraryLookup look_up_toolkit_library(const FileTree& tree, const elf::LoaderSearch& search, const Variables& variables,
                                      std::string name) {
    LibraryLookup lookup{std::move(name), {}};
    look_up(tree, search, toolkit_folders(tree, variables), lookup);
    return lookup;
}

void settle_compat(Libraries& libraries, const std::string& driver_version) {
    for (auto* files : {&libraries.cuda.files, &libraries.cuda_plain.files, &libraries.cuda_releases}) {
        for (auto& file : *files) {
            if (!is_in_compat_folder(file) && (driver_version.empty() || file.version == driver_version))
                file.compat.reset();
        }
    }
}

}  // namespace cuwhy
