#pragma once

#include <string>
#include <string_view>

/// Paths as text. Nothing here looks at the file system.
namespace cuwhy {

std::string file_name(std::string_view path);
std::string parent_folder(std::string_view path);
std::string join_path(std::string_view folder, std::string_view name);

}  // namespace cuwhy
