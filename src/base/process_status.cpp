#include "base/process_status.hpp"

#include "base/file_tree.hpp"
#include "base/format.hpp"

namespace cuwhy {

std::optional<ProcessStatus> parse_process_status(std::string_view line) {
    // The name is the user's to choose, brackets and spaces included.
    const auto open = line.find('(');
    const auto close = line.rfind(')');
    if (open == std::string_view::npos || close == std::string_view::npos || close < open) return std::nullopt;
    const auto columns = words(line.substr(close + 1));
    if (columns.size() < 26) return std::nullopt;
    return ProcessStatus{.name = std::string(line.substr(open + 1, close - open - 1)),
                         .state = columns[0].front(),
                         .parent = parse_number(columns[1]).value_or(0),
                         .flags = parse_number<unsigned>(columns[6]).value_or(0),
                         .threads = parse_number(columns[17]).value_or(0),
                         .start_ticks = parse_number<std::uint64_t>(columns[19]).value_or(0),
                         .stack_start = parse_number<std::uint64_t>(columns[25]).value_or(0)};
}

std::optional<ProcessStatus> process_status(int pid) {
    return parse_process_status(FileTree().text(formatted("/proc/{}/stat", pid)));
}

}  // namespace cuwhy
