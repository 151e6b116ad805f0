#include "facts/ending.hpp"

#include <array>

#include "base/ranges.hpp"
#include "nvidia/cuda_abi.hpp"

namespace cuwhy {
namespace {

using Kind = JobEnding::Kind;
using Reach = Traceback::Reach;

/// Steps after an error that show that the work went on. Fewer may be output that was still in a buffer.
constexpr std::uint64_t steps_of_survival = 3;
/// A process that surely died can still be followed by its buffer, and by the other ranks' last steps.
constexpr std::uint64_t steps_after_a_death = 100;
constexpr std::uint64_t lines_of_survival = 60;
constexpr std::uint64_t lines_after_a_warning = 10;

/// These leave the context unusable, so a process cannot work on after them.
bool is_sticky(const Event& event) {
    return nvidia::cu::is_sticky(cuda_code_of(event.sign).value_or(0)) || event.names(Id::device_assert) ||
           event.names(Id::illegal_memory_access) || event.names(Id::buffer_overrun);
}

/// A state of the machine stays as it is, whatever some program prints next.
bool is_state(const Event& event) {
    return event.is_fact() || event.is_kernels || event.sign == Sign::xid || event.names(Id::harmless_message);
}

bool is_live(const Event& event) {
    return event.outcome != Outcome::survived;
}

bool is_uncaught(const Event& event) {
    return event.traceback && event.traceback->reach >= Reach::worker;
}

bool is_interrupt(const Event& event) {
    return event.sign == Sign::interrupted || (event.traceback && event.traceback->type == "KeyboardInterrupt" &&
                                               !event.traceback->message.ends_with("terminated"));
}

/// An exception that is the program's own reason to stop.
bool is_own_exception(const Event& event) {
    return event.sign == Sign::exception && !event.traceback->is_follower &&
           event.traceback->type != "KeyboardInterrupt" && event.traceback->reach != Reach::ignored;
}

class Attempt {
public:
    Attempt(Events& events, bool has_ranks) : events_(&events), has_ranks_(has_ranks) {}

    JobEnding settle() {
        weigh_progress();
        last_ = decisive_event();
        name_failed_rank();
        JobEnding ending = describe();
        for (auto& event : *events_) {
            if (event.outcome == Outcome::unknown && !is_state(event)) event.outcome = outcome_of(event, ending.kind);
        }
        return ending;
    }

private:
    /// The earliest, or the latest, of the events that pass `test` and that the job did not survive.
    template <typename Test>
    const Event* pick(Test test, bool latest = false) const {
        const Event* found = nullptr;
        for (const auto& event : *events_) {
            if (!is_live(event) || !test(event)) continue;
            if (found == nullptr ||
                (latest ? found->when.surely_before(event.when) : event.when.surely_before(found->when)))
                found = &event;
        }
        return found;
    }

    [[nodiscard]] const Event* earliest(std::initializer_list<Sign> signs) const {
        return pick([&](const Event& event) { return holds(signs, event.sign); });
    }

    void weigh_progress() {
        const auto has_just_failed = [](const Event& event) {
            return event.sign == Sign::rank_died && event.progress_after < steps_of_survival;
        };
        const bool launcher_failed = pick(has_just_failed) != nullptr;
        const Event* fallback = earliest({Sign::falls_back});
        for (auto& event : *events_) {
            if (is_state(event) || is_sticky(event)) continue;
            const bool is_handled = event.is_warning || (event.traceback && !is_uncaught(event));
            if (fallback != nullptr && is_handled && !fallback->when.before(event.when))
                event.outcome = Outcome::survived;
            std::uint64_t needed = steps_of_survival;
            if (event.traceback && event.traceback->times_resumed >= 2) needed = 1;
            if (is_uncaught(event) && (event.traceback->is_surely_uncaught || launcher_failed))
                needed = steps_after_a_death;
            if (event.progress_after >= needed) event.outcome = Outcome::survived;
        }
        // After a sticky error, only a new process can have worked on.
        std::optional<When> last_death;
        for (const auto& event : *events_) {
            const bool is_death = is_ending(event.sign) || (event.sign == Sign::exception && is_uncaught(event));
            if (is_death && !is_live(event) && (!last_death || last_death->before(event.when))) last_death = event.when;
        }
        for (auto& event : *events_) {
            if (is_sticky(event) && last_death && event.when.file == last_death->file &&
                event.progress_after >= steps_of_survival)
                event.outcome = Outcome::survived;
        }
    }

    [[nodiscard]] const Event* own_exception(bool has_failed) const {
        const auto uncaught = [](const Event& event) { return is_own_exception(event) && is_uncaught(event); };
        const auto of_program = [](const Event& event) {
            return is_own_exception(event) && event.traceback->reach == Reach::program;
        };
        // Among ranks the first failure brings the rest. One process dies only once, so a later traceback is a later
        // run.
        const Event* found = has_ranks_ ? pick(uncaught) : pick(of_program, true);
        if (found == nullptr) found = pick(uncaught);
        if (found != nullptr) return found;
        if (has_failed) return pick([](const Event& event) { return is_own_exception(event) && !event.is_warning; });
        const Event* last = pick(is_own_exception, true);
        if (last == nullptr || last->is_warning || last->lines_after >= lines_of_survival / 2) return nullptr;
        const auto is_later_end = [&](const Event& event) {
            return (is_ending(event.sign) || event.sign == Sign::finished || is_interrupt(event)) &&
                   last->when.surely_before(event.when) && (event.sign != Sign::finished || last->progress_after > 0);
        };
        return pick(is_later_end) == nullptr ? last : nullptr;
    }

    /// The event that says best why the attempt ended.
    [[nodiscard]] const Event* decisive_event() const {
        using enum Sign;
        const Event* echo = pick([](const Event& event) {
            return event.sign == exception && event.traceback->is_follower && !event.is_warning &&
                   (is_uncaught(event) || event.lines_after < lines_of_survival / 2);
        });
        const Event* exit = earliest({rank_died, failed});
        const Event* raised = own_exception(exit != nullptr || (echo != nullptr && is_uncaught(*echo)));
        const Event* stop = pick([](const Event& event) {
            return (event.sign >= signal && event.sign <= preempted) || is_interrupt(event);
        });
        if (raised != nullptr && (stop == nullptr || !stop->when.surely_before(raised->when) || !has_ranks_)) {
            // A worker's death leaves the program running, until something else stops it.
            const bool outlived = stop != nullptr && raised->traceback->reach == Reach::worker && !has_ranks_ &&
                                  echo == nullptr && raised->when.surely_before(stop->when);
            const bool was_stopped =
                stop != nullptr && stop->sign >= interrupted && stop->when.surely_before(raised->when);
            if (!outlived && !was_stopped) return raised;
        }
        // A launcher or a scheduler stops the other tasks of a step that has failed.
        const bool only_cleans_up = stop != nullptr && exit != nullptr && exit->when.surely_before(stop->when) &&
                                    (stop->sign == cancelled || stop->sign == terminated || stop->sign == killed);
        if (stop != nullptr && !only_cleans_up) return reason_for(*stop);
        if (echo != nullptr && (exit == nullptr || echo->when.surely_before(exit->when))) return echo;
        return exit != nullptr ? exit : pick([](const Event& event) { return event.sign == finished; }, true);
    }

    /// A scheduler stops a job with signals, and says why in a line of its own.
    [[nodiscard]] const Event* reason_for(const Event& stop) const {
        using enum Sign;
        if (stop.sign != killed && stop.sign != terminated && stop.sign != cancelled) return &stop;
        if (const Event* reason = earliest({time_limit, preempted})) return reason;
        const Event* cancel = earliest({cancelled});
        if (cancel == nullptr || (stop.sign == killed && stop.when.surely_before(cancel->when))) return &stop;
        return cancel;
    }

    static Kind kind_of(const Event& event) {
        if (is_interrupt(event)) return Kind::interrupted;
        switch (event.sign) {
            case Sign::finished:
                return Kind::finished;
            case Sign::exception:
                return Kind::exception;
            case Sign::cancelled:
                return Kind::cancelled;
            case Sign::time_limit:
                return Kind::time_limit;
            case Sign::preempted:
                return Kind::preempted;
            case Sign::failed:
            case Sign::rank_died:
                return Kind::failed;
            default:
                return Kind::signal;
        }
    }

    JobEnding describe() {
        JobEnding ending;
        if (last_ != nullptr) ending.kind = kind_of(*last_);
        const Event* shown = last_;
        const Event* oom = pick([](const Event& event) {
            return event.names(Id::host_oom_killed) && event.rule->confidence == Confidence::confirmed;
        });
        const bool has_own_reason =
            ending.kind == Kind::exception && is_own_exception(*last_) && !last_->traceback->has_complaint;
        if (oom != nullptr && !has_own_reason && ending.kind != Kind::time_limit && ending.kind != Kind::preempted) {
            ending.kind = Kind::host_oom;
            shown = oom;
        }
        ending.was_working =
            std::ranges::any_of(*events_, [](const Event& event) { return event.sign == Sign::progress; });
        if (shown == nullptr) return ending;
        ending.text = shown->text;
        ending.when = shown->when;
        ending.rank = shown->who.rank;
        if (shown->sign == Sign::exception) {
            const Traceback& traceback = *shown->traceback;
            ending.text = traceback.type + (traceback.message.empty() ? "" : ": " + traceback.message);
        }
        // Ctrl-C and a crash are often reported twice, and only once with frames.
        const Event* framed = pick([&](const Event& event) {
            return event.traceback && event.traceback->location && (is_ending(event.sign) || is_interrupt(event)) &&
                   kind_of(event) == ending.kind;
        });
        if (shown->traceback) ending.location = shown->traceback->location;
        if (!ending.location && framed != nullptr) ending.location = framed->traceback->location;
        return ending;
    }

    [[nodiscard]] Outcome outcome_of(const Event& event, Kind kind) const {
        const bool was_stopped = kind >= Kind::interrupted && kind <= Kind::preempted;
        const bool is_after_the_end = last_ != nullptr && last_->when.surely_before(event.when);
        if (&event == last_ ||
            (last_ != nullptr && event.traceback && event.traceback == last_->traceback && kind != Kind::interrupted))
            return Outcome::fatal;
        // What a stopped job prints as it falls apart is no fault of its own.
        if (was_stopped && (is_after_the_end || is_interrupt(event))) return Outcome::survived;
        if (event.sign == Sign::killed && (was_stopped || kind == Kind::exception || kind == Kind::failed))
            return Outcome::survived;
        if (is_ending(event.sign) || is_sticky(event) || is_peer_trouble(event.sign))
            return event.is_warning && event.sign != Sign::killed && kind == Kind::finished ? Outcome::survived
                                                                                            : Outcome::unknown;
        if (kind == Kind::exception && is_own_exception(*last_) && !last_->traceback->has_complaint)
            return outcome_beside_exception(event);
        if (is_uncaught(event)) return was_run_again(event) ? Outcome::survived : Outcome::fatal;
        if (kind == Kind::finished && is_after_the_end) return Outcome::unknown;
        if (kind == Kind::finished || was_stopped || kind == Kind::unknown) return outcome_without_failure(event, kind);
        return Outcome::unknown;
    }

    /// For an error in an attempt that an exception of another kind ended.
    [[nodiscard]] Outcome outcome_beside_exception(const Event& event) const {
        const bool is_after_the_end = last_->when.surely_before(event.when);
        const bool is_another_process =
            is_uncaught(event) && (has_ranks_ || is_after_the_end || event.traceback->reach == Reach::worker);
        if (is_another_process) return Outcome::fatal;
        return event.names(Id::host_oom_killed) ? Outcome::unknown : Outcome::survived;
    }

    /// One process dies only once, so much ordinary output before a later crash is of another run.
    [[nodiscard]] bool was_run_again(const Event& event) const {
        return !has_ranks_ && event.traceback->reach == Reach::program && last_ != nullptr && last_->traceback &&
               event.when.surely_before(last_->when) && event.lines_after >= last_->lines_after + lines_of_survival;
    }

    /// Before the process group exists, a rank's lines carry no number, and only its launcher knows it.
    void name_failed_rank() {
        const Event* named = earliest({Sign::first_failed_rank});
        if (named == nullptr || last_ == nullptr || last_->who.rank || !last_->traceback || last_->spread.count > 1)
            return;
        for (auto& event : *events_) {
            if (event.traceback == last_->traceback) event.who.rank = parse_number(named->value(0));
        }
    }

    /// For an error in an attempt that shows no failure of its own.
    static Outcome outcome_without_failure(const Event& event, Kind kind) {
        const bool is_mild = event.is_warning || (event.traceback && event.traceback->reach == Reach::ignored);
        if (is_mild && kind != Kind::unknown) return Outcome::survived;
        if (kind == Kind::finished && event.progress_after > 0) return Outcome::survived;
        const auto needed = is_mild || kind == Kind::finished ? lines_after_a_warning : lines_of_survival;
        return event.lines_after >= needed ? Outcome::survived : Outcome::unknown;
    }

    Events* events_;
    bool has_ranks_;
    const Event* last_ = nullptr;
};

}  // namespace

std::string_view name_of(JobEnding::Kind kind) {
    constexpr std::array names{"finished",   "exception", "signal",   "interrupted", "cancelled",
                               "time-limit", "preempted", "host-oom", "failed",      "unknown"};
    return names.at(static_cast<std::size_t>(kind));
}

JobEnding settle_outcomes(Events& events, bool has_ranks) {
    return Attempt(events, has_ranks).settle();
}

}  // namespace cuwhy
