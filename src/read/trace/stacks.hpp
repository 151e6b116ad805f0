#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/file_tree.hpp"
#include "facts/trace.hpp"
#include "read/trace/source_lines.hpp"

namespace cuwhy {

/// The name itself if it is not a C++ one.
std::string demangled(std::string_view symbol);

/// Reads the tracer's stacks, and names their native frames from the files' symbols and line tables.
class StackReader {
public:
    Stack read(std::string_view text);
    /// Gives it the same form of path as a frame has, and its source text.
    void complete(Location& line);

private:
    const Stack& native_frames(const std::string& file, std::uint64_t address);
    [[nodiscard]] std::string relative(std::string_view file) const;
    const std::string& code_at(const std::string& file, std::uint64_t line);

    std::string own_folder_ = FileTree().resolve("/proc/self/cwd").value_or("") + "/";

    std::map<std::pair<std::string, std::uint64_t>, Stack> frames_;
    std::map<std::pair<std::string, std::uint64_t>, std::string> code_;
    LineTables line_tables_;
};

}  // namespace cuwhy
