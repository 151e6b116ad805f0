#include "tracer/work.hpp"

namespace cuwhy::tracer {

const Work* WorkLog::find(std::uint64_t number) const {
    return number >= oldest() && number <= latest_ ? &ring_[(number - 1) & (capacity_ - 1)] : nullptr;
}

const Work* WorkLog::first_on_trail_after(const Trail* trail, std::uint64_t number) const {
    for (const Work* work = find(std::max(number + 1, oldest())); work != nullptr; work = find(work->number + 1)) {
        if (work->trail == trail) return work;
    }
    return nullptr;
}

std::vector<const Work*> WorkLog::unordered_with(const Work& work, bool in_other_contexts) const {
    const Work* first = &work;
    for (const Work* earlier = find(work.number - 1); earlier != nullptr && earlier->trail != work.trail;
         earlier = find(earlier->number - 1))
        first = earlier;
    std::vector<const Work*> found = in_flight(0);
    std::erase_if(found, [&](const Work* other) { return other->number >= first->number; });
    for (const Work* other = first; other != nullptr; other = find(other->number + 1)) found.push_back(other);
    std::erase_if(found, [&](const Work* other) {
        return other->launch == 0 || (other->context == work.context ? !other->escapes_scans : !in_other_contexts);
    });
    return found;
}

void WorkLog::finished(Mark mark) {
    if (finished_.size() > 2 * capacity_) {
        // Only the streams with work in the ring matter.
        std::unordered_map<Word, std::uint64_t> needed;
        for (const Work& work : ring_) {
            for (const Word stream : {work.stream, every_stream(work.context)}) needed[stream] = finished_[stream];
        }
        finished_ = std::move(needed);
    }
    auto& through = finished_[mark.stream];
    through = std::max(through, mark.work);
}

bool WorkLog::was_awaited(Word context, Word stream, std::uint64_t number) const {
    return std::ranges::any_of(std::array{stream, every_stream(context)}, [&](Word key) {
        const auto found = finished_.find(key);
        return found != finished_.end() && number <= found->second;
    });
}

std::vector<const Work*> WorkLog::in_flight(Word context) const {
    std::vector<const Work*> found;
    for (const Work* work = find(oldest()); work != nullptr; work = find(work->number + 1)) {
        if (work->launch != 0 && (context == 0 || work->context == context) &&
            !was_awaited(work->context, work->stream, work->number))
            found.push_back(work);
    }
    return found;
}

void write_work(WorkNote& note, const Work& work) {
    note.launch = work.launch;
    note.times = 1;
    note.call = work.call;
    note.shape = work.shape;
    note.kernel.set(work.kernel ? std::string_view(work.kernel->name) : "");
}

}  // namespace cuwhy::tracer
