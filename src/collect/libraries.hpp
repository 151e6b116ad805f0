#pragma once

#include "base/environment.hpp"
#include "base/file_tree.hpp"
#include "elf/loader_search.hpp"
#include "facts/libraries.hpp"

namespace cuwhy {

Libraries collect_libraries(const FileTree& tree, const elf::LoaderSearch& search, const Variables& variables);

}  // namespace cuwhy
