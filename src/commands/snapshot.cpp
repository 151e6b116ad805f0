#include <memory>

#include "base/ranges.hpp"
#include "commands/subject.hpp"
#include "facts/codec.hpp"
#include "facts/mask.hpp"

namespace cuwhy {
namespace {

struct SnapshotOptions {
    SubjectOptions subject;
    OutputOptions output;
    bool unmasked = false;
};

Result<int> run(const SnapshotOptions& options) {
    auto machine = examine(options.subject);
    if (!machine) return failure(machine.error());
    if (!options.unmasked) *machine = masked(std::move(*machine));
    return options.output.write(write_snapshot(std::move(*machine))).map([] { return exit_code::no_error; });
}

}  // namespace

Command snapshot_command() {
    const auto options = std::make_shared<SnapshotOptions>();
    Command command{.name = "snapshot",
                    .summary = "Save this machine's facts, safe to attach to a ticket",
                    .examples = {"cuwhy snapshot -o node.json", "cuwhy --from node.json         # anywhere, later"},
                    .options = collect_options(options->subject.collect),
                    .run = [options] { return run(*options); }};
    append(command.options, {paths_option(options->subject),
                             output_option(options->output),
                             {"--unmasked", "", "Keep user and host names and home folders", &options->unmasked}});
    return command;
}

}  // namespace cuwhy
