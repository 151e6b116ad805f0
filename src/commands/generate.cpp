#include <memory>

#include "commands/generate/generators.hpp"
#include "commands/shared.hpp"
#include "facts/schema.hpp"

namespace cuwhy {
namespace {

struct GenerateOptions {
    std::string kind;
    OutputOptions output;
};

Result<std::string> generate(std::string_view kind) {
    if (kind == "man") return man_page(all_commands());
    if (kind == "bash") return bash_completion(all_commands());
    if (kind == "zsh") return zsh_completion(all_commands());
    if (kind == "snapshot-schema") return snapshot_schema();
    return failure("generate needs to know what; see `cuwhy generate --help`");
}

Result<int> run(const GenerateOptions& options) {
    const auto text = generate(options.kind);
    if (!text) return failure(text.error());
    return options.output.write(*text).map([] { return exit_code::no_error; });
}

}  // namespace

Command generate_command() {
    const auto options = std::make_shared<GenerateOptions>();
    const Strings kinds{"man", "bash", "zsh", "snapshot-schema"};
    return {.name = "generate",
            .summary = "Print the man page, a shell's completion or the snapshot's JSON Schema",
            .examples = {"cuwhy generate man | man -l -", "eval \"$(cuwhy generate bash)\""},
            .options = {{"kind", "KIND", join(kinds, ", "), &options->kind, kinds}, output_option(options->output)},
            .run = [options] { return run(*options); }};
}

}  // namespace cuwhy
