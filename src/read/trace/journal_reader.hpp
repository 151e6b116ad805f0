#pragma once

#include "base/descriptor.hpp"
#include "facts/journal.hpp"
#include "read/trace/stacks.hpp"
#include "tracer/journal.hpp"

namespace cuwhy {

/// Follows one process's journal. The program can write anything into it, so every index is checked.
class JournalReader {
public:
    /// Takes in what is new.
    void look(const Descriptor& file, bool is_running, StackReader& stacks);
    [[nodiscard]] const Journal& journal() const { return journal_; }

private:
    void read_calls(const Descriptor& file, const tracer::JournalHead& head, StackReader& stacks);
    void read_gpu(const Descriptor& file, const tracer::JournalHead& head, StackReader& stacks);
    /// False if the process's memory cannot be read.
    bool drop_passed_launches();
    [[nodiscard]] std::string read_memory(tracer::Remote where) const;

    Journal journal_;
    std::uint64_t calls_read_ = 0;
    std::uint64_t launches_read_ = 0;
    std::deque<tracer::MarkedLaunch> launches_;  ///< that the GPU has not passed
};

}  // namespace cuwhy
