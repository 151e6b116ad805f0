#pragma once

#include "base/environment.hpp"
#include "base/file_tree.hpp"
#include "elf/loader_search.hpp"
#include "facts/libraries.hpp"

namespace cuwhy {

Libraries collect_libraries(const FileTree& tree, const elf::LoaderSearch& search, const Variables& variables);

/// A library that comes with a toolkit or a wheel.
LibraryLookup look_up_toolkit_library(const FileTree& tree, const elf::LoaderSearch& search, const Variables& variables,
                                      std::string name);

/// Outside a compat folder, a libcuda is a compat library only by being of another release than the running driver.
void settle_compat(Libraries& libraries, const std::string& driver_version);

}  // namespace cuwhy
