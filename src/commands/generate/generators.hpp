#pragma once

#include <span>
#include <string>

#include "commands/command.hpp"

/// Files that are made from the commands' definitions, so that they cannot fall behind.
namespace cuwhy {

std::string man_page(std::span<const Command> commands);
/// The first command is the one that runs when none is named.
std::string bash_completion(std::span<const Command> commands);
std::string zsh_completion(std::span<const Command> commands);

}  // namespace cuwhy
