#pragma once

#include <sys/stat.h>

#include <string>
#include <string_view>

#include "base/files.hpp"

namespace cuwhy {

/// The one door to a machine's files: `/`, or a folder treated as `/`, whose links cannot lead out of it.
class FileTree {
public:
    FileTree() = default;
    explicit FileTree(std::string root);

    [[nodiscard]] bool is_own_root() const { return root_.empty(); }
    [[nodiscard]] const std::string& root() const { return root_; }

    /// The absolute path inside the tree, free of links. `visited` receives every entry passed on the way.
    [[nodiscard]] Result<std::string> resolve(std::string_view path, Strings* visited = nullptr) const;
    /// The name under which this process opens `path`.
    [[nodiscard]] Result<std::string> host_path(std::string_view path) const;

    [[nodiscard]] Result<struct stat> status(std::string_view path) const;
    [[nodiscard]] bool exists(std::string_view path) const { return status(path).has_value(); }
    [[nodiscard]] Result<std::string> link_target(std::string_view path) const;
    [[nodiscard]] Result<Strings> list(std::string_view folder) const;
    /// The names in a folder; none if it cannot be listed.
    [[nodiscard]] Strings names(std::string_view folder) const { return list(folder).value_or(Strings{}); }
    /// At most `limit` bytes from the start of a regular file.
    [[nodiscard]] Result<std::string> read(std::string_view path, std::size_t limit = 16 * mebibyte) const;
    /// A small file's trimmed text; empty if it cannot be read.
    [[nodiscard]] std::string text(std::string_view path) const;

private:
    std::string root_;
};

}  // namespace cuwhy
