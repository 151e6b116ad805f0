#include "tracer/graphs.hpp"

#include <utility>

namespace cuwhy::tracer {

void Graphs::capture(Work launch) {
    constexpr std::size_t most_kinds = 256;
    const auto is_same = [&](const Work& known) {
        return known.kernel == launch.kernel && known.place == launch.place;
    };
    if (is_mixed_ || std::ranges::any_of(captured_, is_same)) return;
    is_mixed_ = captured_.size() == most_kinds || !launch.kernel;
    captured_.push_back(std::move(launch));
}

void Graphs::end_capture(Word graph, bool is_alone) {
    const bool is_known = !std::exchange(is_mixed_, !is_alone) && is_alone;
    latest_ = {graph, is_known ? std::make_shared<const std::vector<Work>>(std::move(captured_)) : nullptr};
    captured_.clear();
}

void Graphs::instantiate(Word executable, Word graph) {
    constexpr std::size_t most_graphs = 512;
    executables_.erase(executable);
    std::erase(destroyed_, executable);
    if (latest_.first == graph && executables_.size() < most_graphs)
        executables_[executable] = std::move(latest_.second);
}

void Graphs::forget(Word executable) {
    constexpr std::size_t most_destroyed = 16;
    destroyed_.push_back(executable);
    if (destroyed_.size() <= most_destroyed) return;
    executables_.erase(destroyed_.front());
    destroyed_.pop_front();
}

Graphs::Launches Graphs::launches_of(Word executable) const {
    const auto found = executables_.find(executable);
    return found != executables_.end() ? found->second : nullptr;
}

}  // namespace cuwhy::tracer
