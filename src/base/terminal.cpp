#include "base/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/format.hpp"

namespace cuwhy {
namespace {

constexpr std::string_view erase_line = "\r\x1b[K";

bool is_capable_terminal(int descriptor) {
    return isatty(descriptor) != 0 && own_variables().get("TERM") != "dumb";
}

void draw(std::string_view text) {
    std::ignore = write_all(STDERR_FILENO, formatted("{}{}", erase_line, text), "standard error");
}

}  // namespace

bool wants_colour(int descriptor) {
    return is_capable_terminal(descriptor) && own_variables().get("NO_COLOR").empty();
}

std::size_t terminal_columns(int descriptor) {
    winsize size{};
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

ProgressLine::ProgressLine() : enabled_(is_capable_terminal(STDERR_FILENO)) {}

ProgressLine::~ProgressLine() {
    if (!shown_.empty()) draw("");
}

void ProgressLine::show(std::string_view activity) {
    const auto seconds = static_cast<int>(seconds_between(started_, Clock::now()));
    if (!enabled_ || seconds < 1) return;
    std::string line = formatted("cuwhy: {} ({} s)", printable(activity), seconds);
    if (line == shown_) return;
    shown_ = std::move(line);
    draw(shown_);
}

}  // namespace cuwhy
