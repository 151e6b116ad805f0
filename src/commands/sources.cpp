#include "commands/sources.hpp"

#include "base/format.hpp"
#include "base/paths.hpp"
#include "base/ranges.hpp"
#include "base/terminal.hpp"
#include "diagnose/check.hpp"
#include "diagnose/live.hpp"
#include "facts/codec.hpp"
#include "read/hang/rank_reader.hpp"
#include "read/log/log_reader.hpp"
#include "report/json_reader.hpp"

namespace cuwhy {
namespace {

bool is_snapshot(std::string_view start) {
    const std::string_view head = trim(start).substr(0, 120);
    return head.starts_with('{') && contains(head, "\"cuwhy_snapshot\"");
}

Result<std::string> read_whole(logs::InputFile& file, std::string text, std::string_view what, std::size_t limit) {
    if (const auto more = file.read_up_to(text, limit + 1); !more) return failure(more.error());
    if (text.size() > limit)
        return failure(formatted("{}: a {} may be at most {}", file.name(), what, human_bytes(limit)));
    return text;
}

class SourceReader {
public:
    SourceReader(const RuleSet& rules, const HealthPolicy& health) : logs_(rules), health_(&health) {}

    Result<> read(const std::string& path) {
        const auto on_text = [this](logs::InputFile& file, std::string start) {
            auto read = hang::DumpReader::is_dump(start) ? add_dump(file, std::move(start))
                        : is_snapshot(start)             ? add_snapshot(file, std::move(start))
                        : is_json_report(start)          ? add_report(file, std::move(start))
                                                         : add_log(file, std::move(start));
            has_read_any_ = has_read_any_ || read.has_value();
            return read;
        };
        const auto on_gap = [this](const logs::InputGap& gap) { add_gap(gap); };
        return logs::visit_input(path, {on_text, on_gap, hang::DumpReader::is_dump});
    }

    Result<Sources> finish(const Strings& paths) {
        if (!has_read_any_)
            return failure(first_gap_.empty() ? formatted("{}: there is no text in it", paths.front()) : first_gap_);
        if (unlisted_gaps_ > 0)
            sources_.unread.push_back({counted(unlisted_gaps_, "more file"), "they could not be read"});
        if (binaries_ > 0)
            sources_.unread.push_back({counted(binaries_, "binary file"), "skipped, as only text is read"});
        JudgedJobs judged = judge_jobs(join_jobs(std::move(live_jobs_)));
        append(sources_.reported, std::move(judged.findings));
        sources_.is_whole = sources_.is_whole && judged.pace != Pace::unclear;
        sources_.log = logs_.finish();
        sources_.log.ranks = ranks_.finish(sources_.log);
        return std::move(sources_);
    }

private:
    void show_progress(const logs::InputFile& file) {
        progress_.show(formatted("read {} of {}", human_bytes(file.bytes_read()), file_name(file.name())));
    }

    Result<> add_log(logs::InputFile& file, std::string text) {
        if (hang::RankReader::wants_text(text)) {
            if (const auto more = file.read_up_to(text, hang::RankReader::longest_text); !more)
                return failure(more.error());
            ranks_.add_text(text, file.name(), logs_.next_file());
        }
        return logs_.read(file, std::move(text), [&] { show_progress(file); });
    }

    Result<> add_dump(logs::InputFile& file, std::string start) {
        const auto bytes = read_whole(file, std::move(start), "flight-recorder dump", hang::DumpReader::largest);
        show_progress(file);
        if (!bytes) return failure(bytes.error());
        return ranks_.add_dump(*bytes, file.name(), logs_.add_file(file.name()));
    }

    Result<> add_report(logs::InputFile& file, std::string start) {
        return read_whole(file, std::move(start), "report", 16 * mebibyte)
            .and_then([&](const std::string& text) {
                return read_json_report(text, logs_.add_file(file.name()), file.name());
            })
            .map([&](StoredReport report) {
                append(sources_.reported, std::move(report.findings));
                append(live_jobs_, std::move(report.ranks));
            });
    }

    Result<> add_snapshot(logs::InputFile& file, std::string start) {
        const auto text = read_whole(file, std::move(start), "snapshot", largest_snapshot);
        if (!text) return failure(text.error());
        const auto machine = read_snapshot(*text);
        if (!machine) return failure(file.name() + ": " + machine.error().message);
        Diagnosis diagnosis = diagnose_machine(*machine, {.ignored = {}, .severities = {}, .health = *health_});
        When when{.file = logs_.add_file(file.name()), .is_logged = false};
        for (auto& finding : diagnosis.findings) {
            ++when.line;
            finding.when = when;
            finding.subject.host = machine->visit.host;
            finding.evidence.insert(finding.evidence.begin(), {Source::file, "from the snapshot " + file.name()});
        }
        append(sources_.reported, std::move(diagnosis.findings));
        if (diagnosis.verdict == Verdict::unknown)
            add_gap({logs::InputGap::Kind::unreadable, file.name() + ": this snapshot does not show whether CUDA works",
                     true});
        return {};
    }

    void add_gap(const logs::InputGap& gap) {
        using enum logs::InputGap::Kind;
        constexpr std::size_t most_listed = 20;
        if (gap.kind == binary && !gap.was_named) ++binaries_;
        if (gap.kind <= binary && !gap.was_named) return;
        // Among many ranks' files, some are often empty.
        sources_.is_whole = sources_.is_whole && gap.kind == empty;
        if (first_gap_.empty()) first_gap_ = gap.message;
        if (sources_.unread.size() == most_listed) {
            ++unlisted_gaps_;
        } else {
            sources_.unread.push_back(gap.kind == cut_short ? Unchecked{"the end of " + gap.message,
                                                                        "its packed data is cut short or damaged"}
                                                            : Unchecked{"a file", gap.message});
        }
    }

    logs::LogReader logs_;
    hang::RankReader ranks_;
    std::vector<Ranks> live_jobs_;  ///< from reports
    const HealthPolicy* health_;
    ProgressLine progress_;
    Sources sources_;
    std::string first_gap_;
    std::size_t binaries_ = 0;
    std::size_t unlisted_gaps_ = 0;
    bool has_read_any_ = false;
};

}  // namespace

Result<Sources> read_sources(const Strings& paths, const RuleSet& rules, const HealthPolicy& health) {
    SourceReader reader(rules, health);
    for (const auto& path : paths) {
        if (const auto read = reader.read(path); !read) return failure(read.error());
    }
    return reader.finish(paths);
}

}  // namespace cuwhy
