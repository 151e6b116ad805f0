#include "read/log/tracebacks.hpp"

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "base/secrets.hpp"
#include "read/log/clean_lines.hpp"

namespace cuwhy::logs {
namespace {

using LineKind = PythonLine::Kind;
using Reach = Traceback::Reach;

constexpr unsigned lines_of_a_message = 8;
constexpr unsigned most_strays = 40;
constexpr std::size_t most_frames = 400;
constexpr std::size_t most_sections = 32;
constexpr std::size_t most_speakers = 1024;
constexpr std::size_t longest_message = 300;

bool is_cell(const PythonLine& frame) {
    return frame.file.starts_with("In") || contains(frame.file, "ipython-input") || contains(frame.file, "ipykernel_");
}

/// "torch/optim/adam.py" for a file of an installed package.
std::string_view within_package(std::string_view file) {
    const auto mark = file.rfind("-packages");
    return mark == std::string_view::npos ? file : file.substr(std::min(mark + 10, file.size()));
}

/// An exception group's tracebacks stand behind a margin, which counts as indentation.
std::size_t margin_of(const Line& line) {
    const std::string_view body = line.prefix.body;
    return body.starts_with("| ") ? std::min(body.find_first_not_of(' ', 1), body.size()) : 0;
}

std::size_t indent_of(const Line& line) {
    return line.prefix.indent + margin_of(line);
}

/// What these do is only to pass a call on.
bool is_wrapper_frame(const PythonLine& frame) {
    const std::string_view name = frame.name;
    return contains(name, "wrap") || name.ends_with("call_impl") || name.starts_with("decorate_") || name == "inner" ||
           name == "_use_grad" || name == "_fn";
}

}  // namespace

Tracebacks::Record& Tracebacks::begin_section(const Line& line) {
    const std::int64_t stream = line.prefix.stream();
    if (const auto open = records_.find(stream); open != records_.end()) {
        Record& record = open->second;
        if (record.has_exception() && record.is_chained && record.sections.size() < most_sections)
            record.sections.emplace_back();
        // Ranks without labels print at once, so a second start within a traceback is another's.
        if (!record.has_exception() && !record.is_stack) {
            record.is_chained = false;
            record.strays = 0;
            return record;
        }
        finish_stream(stream);
    }
    if (records_.size() >= most_speakers) finish(true);
    Record& record = records_[stream];
    record.is_logged = line.prefix.level != 0;
    return record;
}

Tracebacks::Role Tracebacks::add(const Line& line, const std::shared_ptr<const Reading>& reading) {
    const PythonLine& python = reading->python;
    if (records_.empty() && python.kind == LineKind::other) return Role::none;
    const auto open = records_.find(line.prefix.stream());
    Record* record = open != records_.end() ? &open->second : nullptr;
    switch (python.kind) {
        case LineKind::header:
            begin_section(line);
            return Role::structure;
        case LineKind::ignored:
        case LineKind::stack_header: {
            if (record != nullptr) finish_stream(line.prefix.stream());
            Record& fresh = begin_section(line);
            (python.kind == LineKind::ignored ? fresh.is_ignored : fresh.is_stack) = true;
            if (fresh.is_stack && last_crash_ != nullptr) fresh.members.emplace_back(last_crash_, 0);
            return Role::structure;
        }
        case LineKind::chain:
            if (record != nullptr) record->is_chained = true;
            if (record != nullptr) record->strays = 0;
            return Role::structure;
        case LineKind::frame: {
            if (record == nullptr || !record->is_stack) record = &begin_section(line);
            auto& frames = record->sections.back().frames;
            if (frames.size() == most_frames) frames.erase(frames.begin() + 1, frames.begin() + (most_frames / 2));
            frames.insert(record->is_stack ? frames.begin() : frames.end(), {reading, python.line, ""});
            record->frame_indent = indent_of(line);
            record->is_after_frame = true;
            return Role::structure;
        }
        default:
            break;
    }
    if (const Role role = add_exception(line, python, record); role != Role::none) return role;
    return record != nullptr ? add_other(line, python, *record) : Role::none;
}

Tracebacks::Role Tracebacks::add_exception(const Line& line, const PythonLine& python, Record* record) {
    if (python.kind < LineKind::exception) return Role::none;
    const bool is_awaited = record != nullptr && !record->has_exception() && !record->is_stack;
    const bool is_indented = is_awaited && record->frame_indent > 0 && indent_of(line) > record->frame_indent;
    if (is_indented || (python.kind != LineKind::exception && !is_awaited)) return Role::none;
    if (python.kind == LineKind::unusual_exception && (record->strays > 0 || indent_of(line) >= record->frame_indent))
        return Role::none;
    if (!is_awaited) {
        // A message can quote another exception on its next lines.
        if (record != nullptr && record->has_exception() && !record->is_chained && record->strays < 2 &&
            record->sections.back().type != python.name && !record->sections.back().frames.empty() &&
            record->sections.back().text.ends_with(':'))
            return Role::none;
        record = &begin_section(line);
    }
    Section& section = record->sections.back();
    section.type = python.name;
    section.text = line.prefix.body.substr(0, 2 * longest_message);
    record->strays = 0;
    record->is_after_frame = false;
    return Role::exception;
}

Tracebacks::Role Tracebacks::add_other(const Line& line, const PythonLine& python, Record& record) {
    auto& frames = record.sections.back().frames;
    const bool is_first = std::exchange(record.is_after_frame, false);
    if (!record.has_exception() && !record.is_stack && !frames.empty()) {
        const bool is_indented = record.frame_indent > 0 && indent_of(line) > record.frame_indent;
        const bool is_listed = python.kind == LineKind::listing || python.kind == LineKind::arrow;
        if (python.kind == LineKind::arrow && !is_indented) {
            frames.back().line = python.line;
            const std::string number = std::to_string(python.line);
            const auto end = std::min(line.prefix.body.find(number) + number.size(), line.prefix.body.size());
            frames.back().code = line.prefix.body.substr(end, longest_message);
        } else if (is_first && is_indented) {
            frames.back().code = line.prefix.body.substr(margin_of(line), longest_message);
        }
        if (is_indented || is_listed) return Role::source;
    }
    const unsigned patience = record.has_exception() ? lines_of_a_message : most_strays;
    if (++record.strays > patience || record.is_stack) finish_stream(line.prefix.stream());
    return Role::none;
}

void Tracebacks::attach(const Line& line, Attempt::Group& group) {
    const Event& event = group.event;
    if (event.sign == Sign::segfault || event.sign == Sign::signal || event.sign == Sign::bus_error)
        last_crash_ = &group;
    const auto open = records_.find(line.prefix.stream());
    if (open == records_.end() || !open->second.has_exception() || is_ending(event.sign)) return;
    Record& record = open->second;
    Section& section = record.sections.back();
    // Past its own line, only what has no logger's prefix of its own is still the message.
    if (record.strays > 0 && (line.is_warning || (line.prefix.level != 0 && !record.is_logged))) return;
    if (event.sign == Sign::follower || is_peer_trouble(event.sign)) {
        section.is_follower = section.is_follower || record.strays == 0;
    } else if (event.sign != Sign::exception && !event.is_fact() && !event.names(Id::harmless_message)) {
        section.has_complaint = true;
    }
    if (!event.is_fact() && record.members.size() < most_frames)
        record.members.emplace_back(&group, record.sections.size() - 1);
}

Reach Tracebacks::reach_of(const Record& record) {
    if (record.is_ignored) return Reach::ignored;
    Reach reach = Reach::caught;
    for (const auto& section : record.sections) {
        if (section.frames.empty() || record.is_logged) continue;
        const PythonLine& top = section.frames.front().reading->python;
        if (top.name == "<module>" || top.name == "_run_module_as_main" || is_cell(top))
            reach = top.file == "<string>" && section.frames.size() > 1 &&
                            section.frames[1].reading->python.name == "spawn_main"
                        ? std::max(reach, Reach::worker)
                        : Reach::program;
        if (top.name == "_bootstrap") reach = std::max(reach, Reach::worker);
    }
    return reach;
}

Reach Tracebacks::reach(const Line& line) const {
    const auto open = records_.find(line.prefix.stream());
    return open != records_.end() ? reach_of(open->second) : Reach::caught;
}

std::optional<Location> Tracebacks::location_in(const Section& section) const {
    const auto& frames = section.frames;
    const auto own = std::find_if(frames.rbegin(), frames.rend(), [&](const Frame& frame) {
        return frame.line != 0 && !lines_->python.is_library(frame.reading->python.file);
    });
    if (own == frames.rend()) return std::nullopt;
    const PythonLine& python = own->reading->python;
    Location location{python.file, own->line, python.name, mask_secrets(collapse_spaces(own->code))};
    const auto callee = std::find_if(own.base(), frames.end(),
                                     [](const Frame& frame) { return !is_wrapper_frame(frame.reading->python); });
    if (callee != frames.end())
        location.library_call = formatted("{} ({}:{})", callee->reading->python.name,
                                          within_package(callee->reading->python.file), callee->line);
    return location;
}

std::shared_ptr<const Traceback> Tracebacks::build(const Record& record, std::size_t section, unsigned resumed) const {
    const auto& sections = record.sections;
    auto traceback = std::make_shared<Traceback>();
    traceback->reach = reach_of(record);
    traceback->times_resumed = resumed;
    // The last exception is the one that counts, unless it only passes an earlier one on.
    const auto own = std::find_if(sections.rbegin(), sections.rend(),
                                  [](const Section& one) { return !one.type.empty() && !one.is_follower; });
    const Section& last = own != sections.rend() ? *own : sections[section];
    traceback->type = last.type;
    traceback->is_follower = last.is_follower;
    const std::string text = mask_secrets(collapse_spaces(last.text));
    if (const auto colon = text.find(": ", text.find(last.type)); colon != std::string::npos)
        traceback->message = text.size() - colon > longest_message ? text.substr(colon + 2, longest_message) + "..."
                                                                   : text.substr(colon + 2);
    // A handler's own failure often only repeats the first one.
    const auto first_complaint = std::ranges::find_if(sections, &Section::has_complaint);
    traceback->location = location_in(sections[section].has_complaint ? *first_complaint : last);
    for (const auto& one : sections) {
        traceback->has_complaint = traceback->has_complaint || one.has_complaint;
        if (!traceback->location) traceback->location = location_in(one);
        if (!one.frames.empty() && traceback->reach >= Reach::worker)
            traceback->is_surely_uncaught =
                traceback->is_surely_uncaught || one.frames.front().reading->python.name.starts_with('_');
    }
    // A chain's later sections are mostly the outer ones.
    for (std::size_t at = sections.size(); at-- > 0;) {
        for (const auto& frame : sections[at].frames) {
            const PythonLine& python = frame.reading->python;
            std::string file = python.file;
            std::ranges::replace(file, '\\', '/');
            const std::string name = python.name.substr(python.name.rfind('.') + 1);
            for (const Sign sign :
                 lines_->matcher.match_frame(formatted("{} in {}: {}", file, name, trim(frame.code)))) {
                if (!holds(traceback->frames, sign)) traceback->frames.push_back(sign);
            }
        }
    }
    return traceback;
}

void Tracebacks::finish_stream(std::int64_t stream) {
    const auto node = records_.extract(stream);
    const Record& record = node.mapped();
    if (record.members.empty()) return;
    if (recoveries_.size() >= most_speakers) recoveries_.clear();
    const auto [recovery, is_first] = recoveries_.try_emplace(record.sections.back().type, Recovery{progress});
    if (std::exchange(recovery->second.progress, progress) < progress) ++recovery->second.times;

    const Reach reach = reach_of(record);
    std::shared_ptr<const Traceback> built;
    std::size_t built_for = 0;
    for (const auto& [group, section] : record.members) {
        auto& known = group->event.traceback;
        // Programs log a traceback and then die with the same one.
        if (known && (known->reach > reach ||
                      (known->reach == reach && (known->location || record.sections.front().frames.empty()))))
            continue;
        if (!built || built_for != section) built = build(record, section, recovery->second.times);
        built_for = section;
        known = built;
    }
}

void Tracebacks::finish(bool all) {
    std::vector<std::int64_t> streams;
    for (const auto& [stream, record] : records_) {
        if (all || (record.has_exception() && !record.is_chained)) streams.push_back(stream);
    }
    for (const auto stream : streams) finish_stream(stream);
    if (all) last_crash_ = nullptr;
}

}  // namespace cuwhy::logs
