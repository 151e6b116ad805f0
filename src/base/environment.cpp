#include "base/environment.hpp"

#include <unistd.h>

#include "base/text.hpp"

namespace cuwhy {
namespace {

void add_assignment(Variables& variables, std::string_view assignment) {
    const auto equals = assignment.find('=');
    if (equals != std::string_view::npos) {
        variables.values.emplace(assignment.substr(0, equals), assignment.substr(equals + 1));
    }
}

}  // namespace

std::optional<std::string> Variables::find(std::string_view name) const {
    const auto found = values.find(name);
    if (found == values.end()) return std::nullopt;
    return found->second;
}

Strings Variables::assignments() const {
    Strings all;
    for (const auto& [name, value] : values) all.push_back(join({name, value}, "="));
    return all;
}

Variables own_variables() {
    Variables variables;
    for (char** entry = environ; *entry != nullptr; ++entry) add_assignment(variables, *entry);
    return variables;
}

Variables parse_variables(std::string_view block) {
    Variables variables;
    for (const auto assignment : split(block, '\0')) add_assignment(variables, assignment);
    return variables;
}

}  // namespace cuwhy
