#pragma once

#include <deque>
#include <map>

#include "tracer/work.hpp"

namespace cuwhy::tracer {

/// The launches that each CUDA graph was captured from. The caller holds the process's lock.
class Graphs {
public:
    using Launches = std::shared_ptr<const std::vector<Work>>;

    void capture(Work launch);
    /// With `is_alone`, no other capture was going on, so all that was captured is this graph's.
    void end_capture(Word graph, bool is_alone);
    void instantiate(Word executable, Word graph);
    /// It may still be running, so the latest few are kept.
    void forget(Word executable);
    /// Null if they are not known.
    [[nodiscard]] Launches launches_of(Word executable) const;

private:
    std::vector<Work> captured_;
    bool is_mixed_ = false;
    std::pair<Word, Launches> latest_;
    std::map<Word, Launches> executables_;
    std::deque<Word> destroyed_;
};

}  // namespace cuwhy::tracer
