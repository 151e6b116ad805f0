#include "read/log/log_reader.hpp"

#include <future>

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "read/log/notebook.hpp"

namespace cuwhy::logs {
namespace {

constexpr std::size_t largest_notebook = 64 * mebibyte;
constexpr std::size_t room_for_leftovers = std::size_t{32} * 1024;
constexpr std::size_t most_kinds_of_a_sign = 4000;

/// False at the file's end.
Result<bool> fill(InputFile& file, std::string& text) {
    return file.read_up_to(text, 2 * mebibyte);
}

/// The same for events of different files that say the same, and after which about the same happened.
std::uint64_t repeat_key_of(const Event& event) {
    std::string key =
        formatted("{} {} {} {} ", static_cast<int>(event.sign), std::bit_cast<std::uintptr_t>(event.rule),
                  std::bit_width(std::min<std::uint64_t>(event.progress_after, 128) / 3), event.is_warning);
    if (event.traceback) key += formatted("{} {} ", static_cast<int>(event.traceback->reach), event.traceback->type);
    if (event.sign == Sign::exception) return stable_hash(key) + shape_of(event.traceback->message);
    const std::string values = join(event.captures.values, " ");
    const bool has_figures = event.rule != nullptr && !event.rule->fields.empty();
    return stable_hash(key) + (has_figures ? rough_shape_of(values) : stable_hash(values));
}

}  // namespace

LogReader::LogReader(const RuleSet& rules) : lines_(rules) {
    log_.rules = &rules;
}

std::size_t LogReader::add_file(std::string name) {
    log_.files.push_back(std::move(name));
    return log_.files.size() - 1;
}

Result<> LogReader::read(InputFile& file, std::string text, const std::function<void()>& on_progress) {
    const std::size_t index = add_file(file.name());
    Transcript transcript(lines_, log_, index);
    Result<bool> more = true;
    if (may_be_notebook(text)) {
        more = file.read_up_to(text, largest_notebook + 1);
        if (const auto cells = read_notebook(text)) {
            for (const auto& cell : *cells) {
                transcript.begin_cell(add_file(formatted("{}, {}", file.name(), cell.name)));
                scanner_.begin_file(transcript);
                scanner_.consume(cell.text, true);
                log_.lines += scanner_.lines_read();
            }
            text.clear();
        }
    }
    if (more) more = fill(file, text);
    scanner_.begin_file(transcript);
    std::string_view unread = text;
    for (std::string next; more && *more;) {
        // The next piece is read and unpacked meanwhile, behind room for what is left of this one.
        next.resize(room_for_leftovers);
        auto reading = std::async(fill, std::ref(file), std::ref(next));
        unread.remove_prefix(scanner_.consume(unread, false));
        more = reading.get();
        const std::size_t start = room_for_leftovers - std::min(unread.size(), room_for_leftovers);
        next.replace(start, room_for_leftovers - start, unread);
        text.swap(next);
        unread = std::string_view(text).substr(start);
        on_progress();
    }
    scanner_.consume(unread, true);
    log_.lines += scanner_.lines_read();
    merge(transcript, index);
    return more.map([](bool /*more*/) {});
}

void LogReader::read(std::string name, std::string_view text) {
    const std::size_t index = add_file(std::move(name));
    Transcript transcript(lines_, log_, index);
    scanner_.begin_file(transcript);
    scanner_.consume(text, true);
    log_.lines += scanner_.lines_read();
    merge(transcript, index);
}

void LogReader::merge(Transcript& transcript, std::size_t file) {
    const std::string& name = log_.files[file];
    Run& run = runs_[attempt_folder_.test(name) ? parse_number(attempt_folder_.group(name, 1)).value_or(0) : -1];
    if (run.files++ == 0) run.first_file = file;
    run.has_ranks = run.has_ranks || transcript.has_ranks() || run.files > 1;
    for (auto& event : transcript.finish()) {
        std::size_t& kinds = run.kinds[event.sign];
        if (event.is_fact() && event.sign != Sign::finished) {
            if (++kinds <= Log::most_rows) run.events.push_back(std::move(event));
            continue;
        }
        const std::uint64_t key = repeat_key_of(event);
        const auto known = run.by_key.find(key);
        if (known == run.by_key.end() || run.events[known->second].when.file == event.when.file) {
            if (++kinds > most_kinds_of_a_sign) continue;
            run.by_key.emplace(key, run.events.size());
            run.events.push_back(std::move(event));
            continue;
        }
        // The first is the earliest by the clock. Without one, the lowest rank does not depend on the files' order.
        Event& kept = run.events[known->second];
        const auto delay = event.when.seconds_after(kept.when).value_or(0);
        const bool is_first = delay < 0 || (delay == 0 && std::tie(event.who.rank, event.who.host) <
                                                              std::tie(kept.who.rank, kept.who.host));
        Spread spread = std::move(kept.spread);
        spread.add(event.spread);
        auto speakers = std::move(kept.speakers);
        speakers.merge(event.speakers);
        if (is_first) kept = std::move(event);
        kept.speakers = std::move(speakers);
        kept.spread = std::move(spread);
    }
}

Log LogReader::finish() {
    Events events;
    bool has_ranks = false;
    for (auto& [number, run] : runs_) {
        if (number < 0 || number == runs_.rbegin()->first) {
            append(events, std::move(run.events));
            has_ranks = has_ranks || run.has_ranks;
        } else {
            ++log_.earlier_count;
            log_.earlier.push_back({run.first_file, 1, settle_outcomes(run.events, run.has_ranks)});
        }
    }
    log_.ending = settle_outcomes(events, has_ranks);
    for (auto& event : events) {
        event.when.attempt = static_cast<unsigned>(log_.earlier_count + 1);
        event.spread.is_partial = scanner_.has_skipped_repeats() && event.spread.count > 2;
        log_.events[event.sign].push_back(std::move(event));
    }
    for (auto& [sign, list] : log_.events) {
        // By the clock only if all have one, or the order would not be a proper one.
        const bool by_clock = !list.front().is_fact() &&
                              std::ranges::all_of(list, [](const Event& event) { return event.when.time.has_value(); });
        std::ranges::stable_sort(list, {}, [&](const Event& event) {
            return std::tuple(event.outcome == Outcome::survived, by_clock ? *event.when.time : 0, event.when.file,
                              event.when.line);
        });
    }
    return std::move(log_);
}

}  // namespace cuwhy::logs
