#pragma once

#include "base/result.hpp"
#include "base/text.hpp"

/// Host names as Slurm and clush abbreviate them: `gpu[017-019,021],login1`.
namespace cuwhy {

std::string compact_hosts(const Strings& names);
Result<Strings> expand_hosts(std::string_view list);

}  // namespace cuwhy
