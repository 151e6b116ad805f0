#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace cuwhy {

/// What a finding needs of the packages in an environment. It names no version: one plan chooses those for all.
struct Repair {
    enum class Kind : std::uint8_t {
        refit,      ///< a build for this driver and GPU
        match,      ///< a release that goes with its framework
        keep_one,   ///< of the packages that share its folder
        reinstall,  ///< its own files
        restore,    ///< what it requires
        add,        ///< `requirement`, for its sake
        rebuild,    ///< from source
        remove,     ///< since its framework works without it
    };

    Kind kind = Kind::refit;
    std::string prefix;  ///< of the environment
    std::string package;
    std::string requirement{};
};
using Repairs = std::vector<Repair>;

/// One consistent change of an environment's packages. All but `removed` hold requirements, such as "torch==2.8.0".
struct PackagePlan {
    Strings installed;
    Strings reinstalled;  ///< even if that version is there, and without what it requires
    Strings removed;
    Strings overwritten;  ///< names of those that share files with a removed one, and so are installed again
    Strings rebuilt;
    Strings from_conda;
    Strings again_from_conda;
    Strings left;      ///< the packages for which no release is known to fit
    Strings cautions;  ///< sentences
    int cuda_major = 0;
    int cost = 0;  ///< of the change, for choosing among plans
};

}  // namespace cuwhy
