#include "base/progress_bar.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/format.hpp"

namespace cuwhy {

void ProgressBar::show(std::string_view activity, double share) {
    constexpr std::size_t widest = 30;
    constexpr std::size_t other_text = 28;
    share = std::clamp(share, 0.0, 1.0);
    // A line that wraps cannot be erased.
    const std::size_t columns = terminal_columns(STDERR_FILENO);
    const std::size_t taken = activity.size() + other_text;
    const std::size_t width = columns == 0 ? widest : std::min(widest, columns - std::min(columns, taken));
    const auto filled = static_cast<std::size_t>(share * static_cast<double>(width));
    const std::string bar =
        formatted("{} [{}{}] ", activity, std::string(filled, '#'), std::string(width - filled, '.'));
    line_.show(formatted("{}{}%", width == 0 ? "" : bar, static_cast<int>(share * 100)));
}

}  // namespace cuwhy
