#pragma once

#include <string>
#include <vector>

#include "facts/machine.hpp"

namespace cuwhy {

/// Something about a machine that can decide whether a program works on it.
struct Trait {
    std::string name;
    std::string value;
    int weight = 0;        ///< from 0 to 100: how often a difference in it is the culprit
    bool passing = false;  ///< it comes and goes with jobs, so it sets no node apart from its peers
};

/// A trait that is unknown is left out, and so never differs.
struct Profile {
    std::string model;    ///< of its GPUs; empty without a driver to say
    unsigned pci_id = 0;  ///< of its GPUs
    std::vector<Trait> traits;
    bool lists_packages = false;  ///< then a package that is not among the traits is not installed
};

constexpr std::string_view package_prefix = "package ";
constexpr std::string_view not_installed = "not installed";

Profile profile_of(const Machine& machine);

}  // namespace cuwhy
