#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/search_route.hpp"

namespace cuwhy {

enum class LibraryKind : std::uint8_t {
    real,
    stub,
    empty,        ///< the loader stops here and fails
    damaged,      ///< the same
    foreign,      ///< for another architecture: the loader passes it over
    broken_link,  ///< the same
    unreadable,   ///< the same
};

/// What a library of the forward-compatibility package says about itself. Older ones say nothing.
struct CompatSupport {
    std::string cuda;
    std::vector<int> branches;
};

struct LibraryFile {
    std::string path;
    std::string real_path;
    SearchRoute route = SearchRoute::off_path;
    LibraryKind kind = LibraryKind::real;
    bool is_link = false;
    std::string identity;     ///< equal for links, hard or soft, to one file
    std::string fingerprint;  ///< equal for copies too
    std::string version;      ///< the driver release in its name, or in that of a copy beside it
    std::optional<CompatSupport> compat;

    [[nodiscard]] bool passed_over() const {
        return kind == LibraryKind::foreign || kind == LibraryKind::broken_link || kind == LibraryKind::unreadable;
    }
};

/// Every file that answers to one name: in the loader's order, then those in well-known folders off its path.
struct LibraryLookup {
    std::string name;
    std::vector<LibraryFile> files;

    /// The file that the loader takes.
    [[nodiscard]] const LibraryFile* winner() const {
        for (const auto& file : files) {
            if (file.route != SearchRoute::off_path && !file.passed_over()) return &file;
        }
        return nullptr;
    }
};

struct RuntimeLibrary {
    std::string path;
    SearchRoute route = SearchRoute::off_path;
    int cuda = 0;
};

struct Libraries {
    LibraryLookup cuda{"libcuda.so.1", {}};
    LibraryLookup cuda_plain{"libcuda.so", {}};
    LibraryLookup nvml{"libnvidia-ml.so.1", {}};
    LibraryLookup jit{"libnvidia-ptxjitcompiler.so.1", {}};
    LibraryLookup cufile{"libcufile.so.0", {}};
    std::vector<LibraryFile> cuda_releases;  ///< libcuda.so.VERSION in the folders that hold a libcuda
    std::vector<RuntimeLibrary> runtimes;    ///< each libcudart on the path
};

}  // namespace cuwhy
