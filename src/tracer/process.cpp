#include "tracer/process.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <span>
#include <thread>
#include <utility>

#include "base/clock.hpp"
#include "tracer/guard/guard.hpp"
#include "tracer/python.hpp"
#include "tracer/session.hpp"

namespace cuwhy::tracer {
namespace {

enum class Stage : std::uint8_t { unopened, opening, open };

std::atomic<Stage> stage;
Process* current;
bool driver_had_started;

PlaceText fork_place;
pthread_key_t thread_exit;

void before_fork() {
    driver_had_started =
        stage == Stage::open && current != nullptr && std::atomic_ref(current->record->driver_started) != 0;
    try {
        if (driver_had_started) write_place(fork_place, current->places.here_if_cheap());
    } catch (const std::exception&) {
        fork_place.set("");
    }
}

/// The parent's state is left behind untouched, since one of its threads may have held a lock.
void in_forked_child() {
    is_forked_after_start = is_forked_after_start || driver_had_started;
    current = nullptr;
    stage = Stage::unopened;
    this_thread = {};
}

void leave_process(void* /*unused*/) {
    if (this_thread.note != nullptr) std::atomic_ref(this_thread.note->id) = 0;
    this_thread = {};
}

void watch_forks_and_threads() {
    static bool is_watching = false;
    if (std::exchange(is_watching, true)) return;
    pthread_key_create(&thread_exit, leave_process);
    pthread_atfork(before_fork, nullptr, in_forked_child);
}

Process* open_process() {
    Record* record = session() != nullptr ? open_record() : nullptr;
    if (record == nullptr) return nullptr;
    // --guard looks work up after the GPU has caught up. Otherwise a short log spares the processor's cache.
    auto* process = make_for_ever<Process>(*record, session()->guard != 0 ? 4096U : 2048U);
    if (session()->guard != 0) process->guard = make_for_ever<Guard>(*process);
    if (session()->fence != FenceSide::none) process->fences = make_for_ever<Fences>(*process, session()->fence);
    process->wants_peak = session()->wants_peak != 0;
    process->watches_stalls = session()->watches_stalls != 0;
    record->from_driver.start = record->in_tensors.start = session()->start;
    record->activity.pid = getpid();
    record->command.set(program_invocation_short_name);
    record->forked_after_start = is_forked_after_start ? 1 : 0;
    record->forked = fork_place;
    process->note_environment();
    std::atomic_ref(record->activity.magic) = record_magic;
    watch_forks_and_threads();
    return process;
}

RARELY_CALLED void open_once() {
    for (Stage seen = stage; seen != Stage::open; seen = stage) {
        if (seen == Stage::unopened && stage.compare_exchange_strong(seen, Stage::opening)) {
            try {
                current = open_process();
            } catch (const std::exception&) {
                current = nullptr;
            }
            stage = Stage::open;
        } else {
            std::this_thread::yield();
        }
    }
}

}  // namespace

std::atomic<bool> is_forked_after_start;
constinit thread_local Thread this_thread{};

Process* this_process() {
    if (stage != Stage::open) open_once();
    return current;
}

void join_process(Process& process) {
    this_thread.process = &process;
    auto& notes = process.record->activity.threads;
    this_thread.note = &notes.back();
    this_thread.id = static_cast<std::int32_t>(syscall(SYS_gettid));
    for (auto& note : std::span(notes).first(notes.size() - 1)) {
        std::int32_t nobody = 0;
        if (!std::atomic_ref(note.id).compare_exchange_strong(nobody, this_thread.id)) continue;
        this_thread.note = &note;
        pthread_setspecific(thread_exit, &note);
        return;
    }
}

int rank_in_environment() {
    for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}) {
        const char* rank = std::getenv(name);
        if (rank != nullptr && *rank >= '0' && *rank <= '9') return std::atoi(rank);
    }
    return -1;
}

void Process::note_environment() const {
    record->rank = rank_in_environment();
    unsigned caches_off = 0;
    for (std::size_t at = 0; at < frameworks.size(); ++at) {
        const std::string_view setting = frameworks[at].setting;
        const char* value = std::getenv(std::string(setting.substr(0, setting.find('='))).c_str());
        if (value != nullptr && value == setting.substr(setting.find('=') + 1)) caches_off |= 1U << at;
    }
    std::atomic_ref(record->caches_off) = static_cast<std::uint8_t>(caches_off);
    for (std::size_t at = 0; at < recorded_variables.size(); ++at) {
        const char* value = std::getenv(recorded_variables[at]);
        record->variables[at].set(value != nullptr ? std::string(recorded_variables[at]) + '=' + value : "");
    }
}

Event* Process::repeat_event(std::uint64_t key) {
    for (std::size_t at = 0; at < event_keys.size(); ++at) {
        Event& event = record->events[at];
        // One that was retried with success gives way, so that the report describes a lasting failure.
        if (event_keys[at] != key || event.count == event.retried) continue;
        ++event.count;
        return &event;
    }
    return nullptr;
}

Event* Process::add_event(std::uint64_t key, const Event& event) {
    // A context's fatal error and a damaged zone must find room after any number of lesser failures.
    constexpr std::size_t reserved = 4;
    const std::size_t room = event_keys.size() - (event.code == 0 || is_sticky(event.code) ? 0 : reserved);
    const auto entries = std::span(record->events).first(room);
    const auto eviction_cost = [&](const Event& entry) {
        if (entry.count != entry.retried) return 3;
        if (entry.count == 0) return 1;
        return event_keys[static_cast<std::size_t>(&entry - entries.data())] == key ? 0 : 2;
    };
    if (Event& entry = *std::ranges::min_element(entries, {}, eviction_cost); entry.count == entry.retried) {
        const auto at = static_cast<std::size_t>(&entry - entries.data());
        entry = event;
        entry.time = wall_clock();
        entry.launches_before = record->activity.launches;
        std::atomic_ref(entry.count) = 1;
        event_keys[at] = key;
        ++record->activity.changes;
        return &entry;
    }
    ++record->events_lost;
    return nullptr;
}

}  // namespace cuwhy::tracer
