#pragma once

#include <cstdint>
#include <string_view>

namespace cuwhy {

/// What leads the dynamic loader to a file.
enum class SearchRoute : std::uint8_t {
    preload,
    library_path,
    cache,
    default_folder,
    off_path,
    rpath,
    runpath,
    direct,
    package
};

constexpr std::string_view describe(SearchRoute route) {
    switch (route) {
        case SearchRoute::preload:
            return "found through LD_PRELOAD";
        case SearchRoute::library_path:
            return "found through LD_LIBRARY_PATH";
        case SearchRoute::cache:
            return "found through ld.so.cache";
        case SearchRoute::default_folder:
            return "found in a default folder";
        case SearchRoute::rpath:
            return "found through RPATH";
        case SearchRoute::runpath:
            return "found through RUNPATH";
        case SearchRoute::direct:
            return "named by its path";
        case SearchRoute::package:
            return "loaded by its Python package";
        case SearchRoute::off_path:
            break;
    }
    return "not on the loader's path";
}

constexpr bool is_by_variable(SearchRoute route) {
    return route == SearchRoute::library_path || route == SearchRoute::preload;
}

}  // namespace cuwhy
