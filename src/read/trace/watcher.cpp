#include "read/trace/watcher.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <csignal>

#include "base/files.hpp"
#include "base/ranges.hpp"
#include "read/trace/record_reader.hpp"

namespace cuwhy {
namespace {

Descriptor open_record(const std::string& path) {
    return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
}

template <typename Part>
std::unique_ptr<Part> read_start(const Descriptor& file) {
    auto part = std::make_unique<Part>();
    return file && pread(file.get(), part.get(), sizeof(Part), 0) == sizeof(Part) ? std::move(part) : nullptr;
}

bool has_pid(int pid) {
    return pid > 0 && (kill(pid, 0) == 0 || errno == EPERM);
}

/// The lock tells of an exec, and works across PID namespaces. Some file systems have none, so a file is removed only
/// when its pid has gone too.
bool is_in_use(const Descriptor& file, int pid) {
    const bool is_locked = flock(file.get(), LOCK_EX | LOCK_NB) != 0;
    return !is_locked || errno == EWOULDBLOCK ? is_locked : has_pid(pid);
}

}  // namespace

void Watcher::look_at_journal(const std::string& path) {
    constexpr std::size_t most_ended = 64;
    const Descriptor file = open_record(path);
    const auto head = read_start<tracer::JournalHead>(file);
    if (!head || head->magic != tracer::record_magic) return;
    JournalReader& reader = journals_[path];
    reader.look(file, is_in_use(file, head->pid), stacks_);
    if (reader.journal().is_running || has_pid(head->pid)) return;
    unlink(path.c_str());
    if (ended_journals_.size() == most_ended) ended_journals_.pop_front();
    ended_journals_.push_back(journals_.extract(path).mapped().journal());
}

Journals Watcher::journals() const {
    Journals all;
    for (const Journal& journal : ended_journals_) all.push_back(&journal);
    for (const auto& [path, reader] : journals_) all.push_back(&reader.journal());
    return all;
}

bool Watcher::look_at(const std::string& path, Watched& watched) {
    const Descriptor file = open_record(path);
    const auto activity = read_start<tracer::Activity>(file);
    if (!activity || activity->magic != tracer::record_magic) return false;
    watched.threads.resize(activity->threads.size(), {0, Clock::now()});
    watched.inside_since.reset();
    for (std::size_t at = 0; at < watched.threads.size(); ++at) {
        const tracer::ThreadNote& thread = activity->threads.at(at);
        auto& [progress, since] = watched.threads[at];
        if (std::exchange(progress, thread.progress) != thread.progress) watched.moved = since = Clock::now();
        // A poll counts as no progress, and a thread that polls is not stuck in it.
        const bool is_in_call = thread.id != 0 && thread.inside != 0 && thread.call < tracer::calls.size() &&
                                tracer::calls.at(thread.call).effect != tracer::Effect::poll;
        if (is_in_call) watched.inside_since = std::min(since, watched.inside_since.value_or(since));
    }
    watched.pid = activity->pid;
    watched.has_worked = activity->launches > 0 || activity->allocations > 0;
    watched.awaits_core_dump = activity->awaits_core_dump != 0;
    const bool was_running = std::exchange(watched.is_running, is_in_use(file, watched.pid));
    if (was_running != watched.is_running) watched.ended = was_running ? std::optional(wall_clock()) : std::nullopt;
    watched.is_gone = !watched.is_running && !has_pid(watched.pid);
    return std::exchange(watched.changes, activity->changes) != activity->changes || was_running != watched.is_running;
}

bool Watcher::look() {
    bool has_news = false;
    output_.look(folder_->output());
    Strings gone;
    for (const auto& name : list_folder(folder_->records()).value_or(Strings{})) {
        const std::string path = join_path(folder_->records(), name);
        if (name.starts_with(tracer::journal_prefix)) look_at_journal(path);
        if (!name.starts_with(tracer::record_prefix)) continue;
        Watched& watched = watched_[path];
        // One look later, by when its parent has noted how it ended.
        if (watched.is_gone) {
            gone.push_back(path);
        } else {
            has_news = look_at(path, watched) || has_news;
        }
    }
    if (!gone.empty()) retire(gone);
    return has_news || !gone.empty();
}

std::optional<TracedProcess> Watcher::read(const std::string& path, const Watched& watched, tracer::Session& session,
                                           TraceTotals& totals, MemoryHistories& memory) {
    const auto record = read_start<tracer::Record>(open_record(path));
    if (!record || record->activity.magic != tracer::record_magic) return std::nullopt;
    add_totals(totals, *record);
    TracedProcess process = read_record(*record, folder_->records(), stacks_);
    memory.add(process, *record, watched.ended);
    process.running = watched.is_running;
    process.seconds_still = seconds_between(watched.inside_since.value_or(watched.moved), Clock::now());
    process.last_seen = wall_clock() - process.seconds_still;
    for (const auto& [file, reader] : journals_) {
        if (reader.journal().pid == process.pid) process.running_kernel = reader.journal().running;
    }
    const tracer::Ending& ending = session.ending_of(process.pid);
    if (!process.running && ending.pid == process.pid) process.exit = exit_of(ending.wait_status);
    return process;
}

void Watcher::retire(const Strings& paths) {
    constexpr std::size_t most_kept = 1024;
    constexpr std::size_t most_kept_uneventful = 64;
    const auto session = folder_->session();
    for (const auto& path : paths) {
        auto process = read(path, watched_.extract(path).mapped(), *session, ended_totals_, ended_memory_);
        unlink(path.c_str());
        if (!process) continue;
        const bool is_eventful = !process->incidents.empty() || !process->inside.empty();
        if (ended_.size() < (is_eventful ? most_kept : most_kept_uneventful)) {
            ended_.push_back(std::move(*process));
        } else {
            ended_totals_.incidents_lost += process->incidents.size();
        }
    }
}

bool Watcher::is_stalled(double seconds) const {
    bool any_still = false;
    bool any_moving = false;
    for (const auto& [path, watched] : watched_) {
        if (!watched.is_running || (!watched.has_worked && !watched.inside_since)) continue;
        const bool is_still = seconds_between(watched.moved, Clock::now()) >= seconds;
        if (watched.inside_since && seconds_between(*watched.inside_since, Clock::now()) >= seconds) return true;
        (is_still ? any_still : any_moving) = true;
    }
    return any_still && !any_moving;
}

bool Watcher::has_moved_since(double time) const {
    return std::ranges::any_of(watched_, [&](const auto& entry) {
        return entry.second.is_running && seconds_between(entry.second.moved, Clock::now()) < wall_clock() - time;
    });
}

bool Watcher::awaits_core_dump() const {
    return std::ranges::any_of(
        watched_, [](const auto& entry) { return entry.second.is_running && entry.second.awaits_core_dump; });
}

void Watcher::read_into(Trace& trace, int first_pid) {
    const auto session = folder_->session();
    if (output_.look(folder_->output())) output_.look(folder_->output());
    trace.output = output_.text();
    trace.processes = ended_;
    trace.totals = ended_totals_;
    trace.totals.records_lost = session->records_lost;
    MemoryHistories memory = ended_memory_;
    for (const auto& [path, watched] : watched_) {
        if (auto process = read(path, watched, *session, trace.totals, memory))
            trace.processes.push_back(std::move(*process));
    }
    trace.memory = memory.between(folder_->start(), wall_clock());
    for (auto& process : trace.processes) {
        if (process.pid == first_pid && !process.running && trace.exit) process.exit = trace.exit;
    }
    std::ranges::stable_sort(trace.processes, {},
                             [](const TracedProcess& one) { return std::pair(one.rank, one.pid); });
}

}  // namespace cuwhy
