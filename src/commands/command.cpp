#include "commands/command.hpp"

namespace cuwhy {

std::vector<Command> all_commands() {
    return {check_command(), explain_command(), run_command(),    hang_command(),
            fix_command(),   who_command(),     reap_command(),   snapshot_command(),
            hook_command(),  compare_command(), causes_command(), generate_command()};
}

}  // namespace cuwhy
