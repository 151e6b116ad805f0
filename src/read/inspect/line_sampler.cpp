#include "read/inspect/line_sampler.hpp"

#include "base/format.hpp"

namespace cuwhy::live {

std::optional<Location> LineSampler::line_of(int pid) {
    constexpr std::size_t most_remembered = 1024;
    if (interpreters_.size() == most_remembered) interpreters_.clear();
    if (code_.size() == most_remembered) code_.clear();
    const auto [entry, is_new] = interpreters_.try_emplace(pid);
    if (is_new) {
        AddressSpace space(pid);
        if (auto found = PythonStacks::find(space, instruments_.files)) entry->second = std::move(*found);
    }
    if (!entry->second) return std::nullopt;
    auto stacks = entry->second->read();
    std::string library_call;
    for (const auto& frame : stacks[pid].frames) {
        const LiveFrame seen = entry->second->describe(frame);
        if (!instruments_.is_users(seen.file)) {
            library_call = formatted("{} ({}:{})", seen.function, seen.file, seen.line);
            continue;
        }
        Location line{seen.file, seen.line, seen.function, "", library_call};
        const auto [code, is_unread] = code_.try_emplace(line.position());
        if (is_unread) code->second = source_text(line.file, line.line);
        line.code = code->second;
        return line;
    }
    return std::nullopt;
}

}  // namespace cuwhy::live
