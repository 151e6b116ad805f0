#pragma once

#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace cuwhy {

bool wants_colour(int descriptor);
/// The width to wrap prose at; 0 when `descriptor` is no terminal.
std::size_t terminal_columns(int descriptor);

/// One self-erasing line on standard error. It shows only on a terminal, and only once the work has become slow.
class ProgressLine {
public:
    ProgressLine();
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ProgressLine(ProgressLine&&) = delete;
    ProgressLine& operator=(ProgressLine&&) = delete;
    ~ProgressLine();

    void show(std::string_view activity);

private:
    bool enabled_;
    Clock::time_point started_ = Clock::now();
    std::string shown_;
};

}  // namespace cuwhy
