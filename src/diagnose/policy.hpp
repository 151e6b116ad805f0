#pragma once

#include <map>
#include <string>

#include "diagnose/finding.hpp"

namespace cuwhy {

/// What a site or a user wants done with certain causes.
struct Policy {
    Strings ignored;
    std::map<std::string, Severity> severities;
};

}  // namespace cuwhy
