#pragma once

#include <functional>
#include <map>

#include "analysis/finding.hpp"
#include "base/program.hpp"
#include "read/trace/watcher.hpp"

namespace cuwhy {

/// Tells the pytest plugin, which runs inside the trace, what has failed so far. Both come from one release.
///
/// The plugin puts a file `ask-WORKER` in the folder, holding any failed assertions that it captured, and sends SIGCHLD
/// to the `pid` in `answer.json`. That file is brought up to date, and then the question is removed.
class Answers {
public:
    using Diagnose = std::function<Diagnosis(const Trace&)>;
    Answers(std::string folder, Diagnose diagnose) : folder_(std::move(folder)), diagnose_(std::move(diagnose)) {}

    /// Answers until the program ends.
    void follow(Program& program, Watcher& watcher, Trace& trace);
    /// Each failure is judged alone, since two that are alike may come of different tests.
    Result<> write(const Trace& trace);

private:
    void look(Watcher& watcher, Trace& trace, int first_pid);
    const Diagnosis& judge(const Trace& trace, const TracedProcess& process, const Incident* incident);

    std::string folder_;
    Diagnose diagnose_;
    std::map<std::string, std::string> assertions_;       ///< by worker
    std::map<std::pair<int, double>, Diagnosis> judged_;  ///< by pid and time
    std::string written_;
    bool has_news_ = false;
};

}  // namespace cuwhy
